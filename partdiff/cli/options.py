"""The options that commands share, and their translation into the API's keywords."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from partdiff.config import OPTIONS, TYPES

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def _pairs(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    split = str.rpartition if option.name in ("shapes", "dims") else str.partition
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


def _dims(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, int]:
    dims = {}
    for name, size in _pairs(context, option, values).items():
        try:
            dims[name] = int(size)
        except ValueError:
            raise click.BadParameter(f"'{size}' is not a size such as 128.") from None
    return dims


def flag(name: str) -> Callable[[Any], Any]:
    option = OPTIONS[name]
    spelling, _, metavar = option.flag.partition(" ")
    how: dict[str, Any] = {"metavar": metavar or None, "help": option.help}
    if isinstance(option.default, (list, dict)):
        how.update(multiple=True, help=f"{option.help} Repeatable.")
        if isinstance(option.default, dict):
            how["callback"] = {"shapes": _shapes, "dims": _dims}.get(name, _pairs)
    elif option.choices:
        how["type"] = click.Choice(option.choices)
    elif TYPES[name] is bool:
        how.update(is_flag=True, default=option.default)
    elif option.default is not None:
        how.update(type=TYPES[name], default=option.default, show_default=True)
    return click.option(spelling, name, **how)


def formats(*others: str) -> Callable[[Any], Any]:
    choices = click.Choice(["text", *others])
    return click.option("--format", type=choices, default="text", show_default=True)


def file(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, metavar="FILE", help=help)


def _group(group: str, *others: Callable[[Any], Any]) -> Callable[[F], F]:
    """The run's options of this group, and others that only the command line has."""
    names = [name for name, option in OPTIONS.items() if option.flag and option.group == group]

    def decorate(command: F) -> F:
        for option in reversed([*map(flag, names), *others]):
            command = option(command)
        return command

    return decorate


html = file("--html", "Also write a self-contained page.")
pipeline = _group("pipeline")
workers = _group(
    "workers",
    click.option("-v", "--verbose", is_flag=True, help="Show each pass, and all that is printed."),
)

reporting = _group("reporting", formats("json", "markdown"), html)
