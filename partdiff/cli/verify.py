"""The command that tells whether two files compute the same."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from partdiff.cli import options
from partdiff.config import Config
from partdiff.files import write_atomically


@click.command(epilog="A left: or right: prefix limits an option to MODEL or to OTHER.")
@click.argument("model")
@click.argument("other", required=False)
@options.flag("inputs")
@options.flag("shapes")
@options.flag("outputs")
@options.flag("before")
@options.flag("symbolic_batch")
@options.flag("engine")
@options.flag("plugins")
@click.option(
    "--format", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True
)
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a page with the error along the network.",
)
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
    from partdiff.runner.overwrites import named_files, sparing_inputs

    read = [model, other or model, *named_files(Config(**keywords))]
    with sparing_inputs([html], read), showing_progress(verbose) as display:
        result = api.verify(model, other, **keywords, **display)
    if html:
        write_atomically(html, render(result, "html"))
    if format == "text":
        draw(open_console(), result, verbose)
    else:
        click.echo(render(result, format), nl=False)
    click.get_current_context().exit(result.exit_code)
