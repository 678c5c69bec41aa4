"""The commands that look things up: explain and backends."""

from __future__ import annotations

import click

from partdiff import catalog


@click.command()
@click.argument("code", required=False)
@click.option("--format", type=click.Choice(["text", "markdown"]), default="text")
def explain(code: str | None, format: str) -> None:
    """Describe a finding code, or list them all."""
    from partdiff import api
    from partdiff.analysis.causes import CAUSES
    from partdiff.report import reference
    from partdiff.report.console import open_console

    causes = [api.explain(code)] if code else sorted(CAUSES, key=lambda cause: cause.code)
    if format == "markdown":
        click.echo(reference.render_markdown(causes), nl=False)
    else:
        reference.draw(open_console(), causes)


@click.command()
@click.option(
    "--engine",
    type=click.Choice(catalog.ENGINES),
    default=catalog.DEFAULT_ENGINE,
    show_default=True,
)
def backends(engine: str) -> None:
    """List the backends with their options, and the rewrites for --before."""
    from partdiff.report.console import open_console, paragraph, table

    console = open_console()
    for backend in catalog.backends(engine).values():
        paragraph(console, (backend.name, "bold"), f": {backend.summary}", hang=4)
        for option in backend.options:
            default = str(option.default)
            default = default.lower() if isinstance(option.default, bool) else default
            choices = f" ({', '.join(option.choices)})" if option.choices else ""
            setting = f"{option.name}={default}", "cyan"
            paragraph(console, setting, f"  {option.help}{choices}", indent=2, hang=4)
    if catalog.find_engine(engine).imports_models:
        paragraph(console, ("FILE.py:function", "bold"), ": your own function of (mod, params)")
    else:
        paragraph(console, ("NAME", "bold"), ": any other provider that --python has")
    if catalog.find_engine(engine).runs_rules_files:
        paragraph(console, ("FILE.toml", "bold"), ": a rules file that describes an accelerator")
    paragraph(console, ("all", "bold"), ": every named backend, in one table")
    console.print()
    rows = [
        ["=".join(filter(None, [rewrite.name, rewrite.example])), rewrite.summary.format("that")]
        for rewrite in catalog.rewrites(engine).values()
    ]
    table(console, ["--before", "effect"], rows, numbers=2)
