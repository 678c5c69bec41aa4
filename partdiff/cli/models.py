"""The commands that partition models: diff, show, snapshot and demo."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from partdiff.cli import options
from partdiff.errors import PartdiffError
from partdiff.files import write_atomically
from partdiff.runner.overwrites import sparing_run

if TYPE_CHECKING:
    from partdiff.analysis.results import Report

Format = Literal["text", "json", "markdown"]
_SIDE_PREFIXES = "A left: or right: prefix limits --shape, --output-node or --before to one side."


@click.command(epilog=_SIDE_PREFIXES)
@click.argument("left")
@click.argument("right")
@options.pipeline
@options.reporting
@options.workers
def diff(left: str, right: str, **given: Any) -> None:
    """Compare two models, snapshots or dumps.

    Exits with 0 for the same placement, 1 if it differs, and 2 for trouble.
    """
    from partdiff import api

    _exit(_report(api.diff, [left, right], **given))


@click.command()
@click.argument("model")
@options.pipeline
@options.reporting
@options.workers
def show(model: str, **given: Any) -> None:
    """Show one model's regions, and why each host operator is there."""
    from partdiff import api

    _exit(_report(api.show, [model], **given))


@click.command()
@options.reporting
@options.workers
def demo(**given: Any) -> None:
    """Run diff on a bundled network, for Vitis AI."""
    from partdiff import api

    status = _report(api.demo, [], **given)
    _exit(0 if status == 1 else status)


@click.command()
@click.argument("model")
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FILE")
@options.pipeline
@options.workers
def snapshot(model: str, output: Path, verbose: bool, **keywords: Any) -> None:
    """Save a model's partition, without its weights, to compare later."""
    from partdiff import api
    from partdiff.cli.progress import showing_progress

    with sparing_run(output, [model], keywords), showing_progress(verbose) as display:
        taken = api.take_snapshot(model, **{**keywords, **display})
    api.save_snapshot(taken, output)
    if taken.failure:
        raise PartdiffError(
            f"{model}: {taken.failure.stage} failed: {taken.failure.cause.rstrip('.')}. "
            f"The snapshot records that; see `partdiff show {output}`."
        )


def _report(
    work: Callable[..., Report],
    models: Sequence[str],
    format: Format,
    html: Path | None,
    verbose: bool,
    **keywords: Any,
) -> int:
    from partdiff.cli.progress import showing_progress
    from partdiff.report import render, terminal
    from partdiff.report.console import open_console

    if keywords.get("backend") == "all":
        if html:
            raise PartdiffError("--html shows one backend. Name one, or leave out --html.")
        return _all_backends(models, format, verbose, keywords)
    begun: Report | None = None

    def begin(report: Report) -> None:
        nonlocal begun
        terminal.draw_top(open_console(), begun := report)

    early = begin if format == "text" and sys.stdout.isatty() else None
    with sparing_run(html, models, keywords), showing_progress(verbose, early) as display:
        report = work(*models, **keywords, **display)
    if html:
        write_atomically(html, render(report, "html"))
    if format == "text":
        terminal.draw(open_console(), report, verbose=verbose, begun=begun)
    else:
        click.echo(render(report, format), nl=False)
    return report.exit_code


def _all_backends(models: Sequence[str], format: Format, verbose: bool, keywords: Any) -> int:
    from partdiff import api
    from partdiff.cli.progress import showing_progress
    from partdiff.report import matrix
    from partdiff.report.console import open_console

    with showing_progress(verbose) as display:
        reports = api.compare_backends(*models, **{**keywords, **display})
    if format == "text":
        matrix.draw(open_console(), reports)
    else:
        render = matrix.render_json if format == "json" else matrix.render_markdown
        click.echo(render(reports), nl=False)
    return max(report.exit_code for report in reports.values())


def _exit(status: int) -> None:
    click.get_current_context().exit(status)
