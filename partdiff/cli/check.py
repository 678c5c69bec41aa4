"""The command that gates a suite."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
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
    "--fix-budget", type=float, metavar="SECONDS", help="Start no experiment after this long."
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
    with _guard(files.values(), config, given["update"]), showing_progress(verbose) as display:
        result = gate.check(config, **{**keywords, **display})
    for kind, path in files.items():
        write_atomically(path, suite.render(result, kind))
    if format == "text":
        suite.draw(open_console(), result, verbose=verbose)
    else:
        click.echo(suite.render(result, format), nl=False)
    context.exit(result.exit_code)


@contextlib.contextmanager
def _guard(reports: Iterable[Path], config: Path | None, update: bool) -> Iterator[None]:
    """The inputs of every shard count."""
    from partdiff.gate import paths
    from partdiff.gate.config import load_suite
    from partdiff.runner.overwrites import Name, named_files, sparing_inputs

    suite = load_suite(config)
    inputs: list[Name] = [suite.path]
    for each in suite.checks:
        inputs += paths.models(each, suite.folder)
        inputs += named_files(paths.run_config(each, suite.folder))
    baselines = [suite.baseline_path(each) for each in suite.checks if each.baseline is not False]
    updated = [path for path in baselines if update and path.is_file()]
    with sparing_inputs(reports, [*inputs, *baselines]), sparing_inputs(updated, inputs):
        yield
