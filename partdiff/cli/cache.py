"""`partdiff cache`: where the cache is, how large it is, and emptying it."""

from __future__ import annotations

import click

from partdiff.runner.cache import store


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show or clear the cache of results and imported models."""
    from partdiff.report.escaping import printable

    store.require_usable()
    if context.invoked_subcommand is None:
        click.echo(printable(str(store.folder())))
        click.echo(f"{_described(*store.usage())}; the limit is {store.limit() >> 20} MB")


@cache.command()
def clear() -> None:
    """Remove every cached result and imported model."""
    held = store.usage()
    store.clear()
    click.echo(f"Removed {_described(*held)}.")


def _described(entries: int, size: int) -> str:
    return f"{entries} {'entry' if entries == 1 else 'entries'}, {size / (1 << 20):.1f} MB"
