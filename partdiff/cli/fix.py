"""The command that writes a fix out."""

from __future__ import annotations

from typing import Any

import click

from partdiff.cli import options


@click.command(epilog="A left: prefix limits an option to MODEL, and right: to the reference.")
@click.argument("model")
@click.option("--reference", metavar="OTHER", help="Another export, which is placed better.")
@click.option(
    "-o", "--output", type=options.PATH, metavar="OUT.onnx", help="Write a repaired model."
)
@click.option("--script", type=options.PATH, metavar="OUT.py", help="Write a whole build script.")
@options.pipeline
@options.flag("fix_budget")
@options.formats("json")
@options.workers
def fix(model: str, format: str, verbose: bool, **keywords: Any) -> None:
    """Write the best confirmed fix, as an ONNX file or as a script.

    Exits with 0 if it was written, 1 if there is none to write, and 2 for an error.
    """
    from partdiff import api
    from partdiff.cli.progress import showing_progress
    from partdiff.report import repair
    from partdiff.report.console import open_console

    with showing_progress(verbose) as display:
        result = api.fix(model, **keywords, **display)
    if format == "json":
        click.echo(repair.render_json(result), nl=False)
    else:
        repair.draw(open_console(), result)
    click.get_current_context().exit(result.exit_code)
