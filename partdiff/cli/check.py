"""The command that gates a suite."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from partdiff.cli import options
from partdiff.files import write_atomically


def _shard(context: click.Context, option: click.Parameter, value: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)
    if found is None:
        raise click.BadParameter(f"'{value}' is not of the form I/N, such as 1/4.")
    return int(found[1]), int(found[2])


@click.command()
@options.file("--config", "[default: the nearest partdiff.toml or pyproject.toml]")
@click.option("--update", is_flag=True, help="Write each check's baseline from this run.")
@options.formats("json", "markdown", "junit")
@options.file("--junit", "Also write JUnit XML.")
@options.file("--markdown", "Also write Markdown, for a pull request.")
@options.html
@click.option(
    "-j", "--jobs", type=click.IntRange(1), default=1, metavar="N", help="Run N checks at once."
)
@click.option(
    "--shard",
    default="1/1",
    callback=_shard,
    metavar="I/N",
    help="Run every Nth check from the Ith.",
)
@click.option("--fixes/--no-fixes", default=True, help="Search for a fix to each regression.")
@click.option(
    "--fix-budget",
    type=float,
    metavar="SECONDS",
    help="The processor time for the search.",
)
@options.workers
@click.pass_context
def check(
    context: click.Context, /, config: Path | None, format: str, verbose: bool, **given: Any
) -> None:
    """Gate a suite of models against baselines, reference exports and budgets.

    Exits with 0 if it passes, 1 for a regression, and 2 for trouble.
    """
    from partdiff import gate
    from partdiff.cli.progress import showing_progress
    from partdiff.report import suite
    from partdiff.report.console import open_console

    files = {kind: path for kind in ("junit", "markdown", "html") if (path := given.pop(kind))}
    # An option that was not given must not override what the config says.
    keywords = {
        name: value
        for name, value in given.items()
        if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    with _sparing_suite(files.values(), config), showing_progress(verbose) as display:
        result = gate.check(config, **{**keywords, **display})
    for kind, path in files.items():
        write_atomically(path, suite.render(result, kind))
    if format == "text":
        suite.draw(open_console(), result, verbose=verbose)
    else:
        click.echo(suite.render(result, format), nl=False)
    context.exit(result.exit_code)


def _sparing_suite(
    reports: Iterable[Path], config: Path | None
) -> contextlib.AbstractContextManager[None]:
    """Refuses to write a report over a baseline, or over an input of any shard."""
    from partdiff.gate.config import load_suite
    from partdiff.runner.overwrites import sparing_inputs

    suite = load_suite(config)
    return sparing_inputs(reports, [*suite.input_files(), *suite.baseline_files()])
