"""`partdiff doctor`."""

from __future__ import annotations

import itertools
import textwrap

import click

from partdiff import catalog
from partdiff.runner.doctor import examine
from partdiff.version import __version__

_COLOURS = {"ok": "green", "absent": "yellow", "problem": "red"}
_DETAILS_AT = 23


@click.command("doctor")
@click.option("--python", metavar="PATH", help="Examine this Python and its TVM.")
@click.option("-v", "--verbose", is_flag=True, help="List each patch to TVM and the frameworks.")
def doctor(python: str | None, verbose: bool) -> None:
    """Examine the engines, the frameworks and the cache.

    Installs nothing. Exits with 2 if something is broken.
    """
    examination = examine(python, verbose=verbose)
    titles = {engine.name: f"{engine.title} engine" for engine in catalog.engines()}
    titles.update(python="--python", tools="Tools")
    click.echo(f"partdiff {__version__}")
    for section, found in itertools.groupby(examination.observations, lambda each: each.section):
        click.secho(f"\n{titles[section]}", bold=True)
        for each in found:
            status = click.style(f"{each.status:8}", fg=_COLOURS[each.status])
            click.echo(f"  {status} {each.subject:11} {each.detail}")
            if each.next_step:
                click.echo(_hanging(each.next_step))
    if not examination.healthy:
        raise click.exceptions.Exit(2)


def _hanging(words: str) -> str:
    """Under the column of details. Paths and flags stay whole."""
    lines = textwrap.wrap(words, 80 - _DETAILS_AT, break_long_words=False, break_on_hyphens=False)
    return textwrap.indent("\n".join(lines), " " * _DETAILS_AT)
