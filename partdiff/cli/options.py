"""The options that commands share, and their translation into the API's keywords."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from partdiff.config import Config

F = TypeVar("F", bound=Callable[..., Any])


def _pairs(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    split = str.rpartition if option.name == "shapes" else str.partition
    pairs = {}
    for value in values:
        key, equals, rest = split(value, "=")
        if not key or not equals:
            raise click.BadParameter(f"'{value}' is not of the form {option.metavar}.")
        pairs[key] = rest
    return pairs


def _shapes(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[int]]:
    shapes = {}
    for name, sizes in _pairs(context, option, values).items():
        try:
            parts = sizes.strip("[]() ").replace("x", ",").split(",")
            shapes[name] = [int(size) for size in parts if size.strip()]
        except ValueError:
            raise click.BadParameter(f"'{sizes}' is not a shape such as 1,224,224,3.") from None
    return shapes


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


pipeline = _together(
    click.option(
        "--backend",
        metavar="NAME",
        help="A name (see `partdiff backends`), FILE.py:function, FILE.toml or all.",
    ),
    click.option(
        "--option",
        "options",
        multiple=True,
        callback=_pairs,
        metavar="KEY=VALUE",
        help="A backend option. Repeatable.",
    ),
    click.option(
        "--opt-level",
        type=click.IntRange(0, 4),
        help="The surrounding PassContext's level.  [default: 2]",
    ),
    click.option(
        "--before",
        multiple=True,
        metavar="STEP",
        help="A rewrite, a pass or FILE.py:function to run first. Repeatable.",
    ),
    click.option(
        "--shape",
        "shapes",
        multiple=True,
        callback=_shapes,
        metavar="NAME=1,224,224,3",
        help="An input's shape. Naming an inner tensor cuts the graph there. Repeatable.",
    ),
    click.option(
        "--output-node",
        "outputs",
        multiple=True,
        metavar="NAME",
        help="An output. Repeatable.  [default: every unconsumed node]",
    ),
    click.option("--symbolic-batch", is_flag=True, help="Keep an unknown batch size symbolic."),
    click.option("--stand-in", is_flag=True, help="Go on past operators that TVM cannot import."),
    click.option("--engine", type=click.Choice(["relay", "relax"]), help="[default: relay]"),
    click.option(
        "--plugin",
        "plugins",
        multiple=True,
        metavar="FILE.py",
        help="Python to load first, for custom operators and patterns. Repeatable.",
    ),
)

workers = _together(
    click.option("--python", metavar="PATH", help="Run TVM under this interpreter."),
    click.option(
        "--timeout",
        type=float,
        default=Config.timeout,
        show_default=True,
        metavar="SECONDS",
        help="The limit for each import and each pipeline run.",
    ),
    click.option("--cache/--no-cache", default=True, help="Reuse earlier imports and results."),
    click.option("--stock", is_flag=True, help="Use none of partdiff's speed-ups."),
    click.option("-v", "--verbose", is_flag=True, help="Show each pass, and all that TVM prints."),
)

reporting = _together(
    click.option(
        "--format",
        type=click.Choice(["text", "json", "markdown"]),
        default="text",
        show_default=True,
    ),
    click.option(
        "--html",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Also write a self-contained page.",
    ),
    click.option("--fixes/--no-fixes", default=True, help="Search for fixes, and run them."),
    click.option(
        "--fix-budget",
        type=float,
        default=Config.fix_budget,
        show_default=True,
        metavar="SECONDS",
        help="Start no experiment after this long.",
    ),
)
