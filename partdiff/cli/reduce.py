"""The command that cuts a model down to what shows a failure or a finding."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from partdiff.cli import options


@click.command()
@click.argument("model")
@click.option("-o", "--output", required=True, type=options.PATH, metavar="FOLDER")
@click.option("--finding", metavar="CODE", help="A finding of `show` to keep, not a failure.")
@click.option(
    "--budget",
    default=300.0,
    show_default=True,
    metavar="SECONDS",
    help="Write the smallest so far after this long.",
)
@options.pipeline
@options.workers
def reduce(model: str, output: Path, verbose: bool, **keywords: Any) -> None:
    """Write the smallest model that shows a failure or a finding, for a bug report.

    It has random weights and neutral names. Exits with 1 if there is nothing to reduce.
    """
    from partdiff import api
    from partdiff.analysis.wording.english import count, listing
    from partdiff.cli.progress import showing_progress
    from partdiff.report.escaping import printable

    with showing_progress(verbose) as display:
        done = api.reduce(model, output, **{**keywords, **display})
    lines = ["Nothing to reduce."]
    if done.files:
        origin = f", from {listing(map(repr, done.nodes), 8)}" if done.nodes else ""
        size = f"{count(len(done.operators), 'operator')} ({listing(done.operators, 8) or 'none'})"
        lines = [done.shows, f"Reduced to {size}{origin}.", *(f"Wrote {f}" for f in done.files)]
    for line in (*lines, *done.notes):
        click.echo(printable(line))
    click.get_current_context().exit(done.exit_code)
