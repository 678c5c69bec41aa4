"""The command that tells whether two files compute the same."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from partdiff.cli import options
from partdiff.files import write_atomically
from partdiff.runner.overwrites import sparing_run


@click.command(epilog="A left: or right: prefix limits an option to MODEL or to OTHER.")
@click.argument("model")
@click.argument("other", required=False)
@options.flag("inputs")
@options.flag("shapes")
@options.flag("dims")
@options.flag("outputs")
@options.flag("before")
@options.flag("symbolic_batch")
@options.flag("engine")
@options.flag("plugins")
@options.formats("json", "markdown")
@options.file("--html", "Also write a page with the error along the network.")
@options.workers
def verify(
    model: str, other: str | None, format: str, html: Path | None, verbose: bool, **keywords: Any
) -> None:
    """Tell whether two files compute the same, and where they first part.

    With one file, compare TVM's import with the format's own runtime, which executes the model.
    Exits with 0 if they are equal, 1 if they differ, and 2 if it cannot tell or for an error.
    """
    from partdiff import api
    from partdiff.cli.progress import showing_progress
    from partdiff.report.console import open_console
    from partdiff.report.verify import draw, render

    with sparing_run(html, [model, other or model], keywords), showing_progress(verbose) as display:
        result = api.verify(model, other, **keywords, **display)
    if html:
        write_atomically(html, render(result, "html"))
    if format == "text":
        draw(open_console(), result, verbose)
    else:
        click.echo(render(result, format), nl=False)
    click.get_current_context().exit(result.exit_code)
