"""The suite in a terminal: each check that has something to say, then a table and the verdict."""

from __future__ import annotations

from rich.console import Console

from partdiff.gate.results import SuiteResult
from partdiff.report.console import paragraph, remark, table, to_text
from partdiff.report.terminal import draw_entry, draw_plan
from partdiff.report.view.suite import HEADER, CheckView, check_view, heading, tally

_COLOURS = {"passed": "green", "improved": "cyan", "regressed": "red", "error": "magenta"}


def render(result: SuiteResult) -> str:
    return to_text(lambda console: draw(console, result))


def draw(console: Console, result: SuiteResult, *, verbose: bool = False) -> None:
    """The verdict comes last, since the end of a CI log is what is seen first."""
    checks = [check_view(check, verbose) for check in result.checks]
    for check in checks:
        if check.has_news:
            draw_check(console, check, verbose)
            console.print()
    if checks:
        table(console, HEADER, [check.row for check in checks], numbers=2)
        console.print()
    for note in result.notes:
        remark(console, "note", note, indent=0)
    style = "bold green" if result.passed else "bold red"
    paragraph(console, (f"{heading(result)}: ", style), tally(checks))


def draw_check(console: Console, check: CheckView, verbose: bool = False) -> None:
    paragraph(console, (check.name, "bold"), ": ", (check.label, f"bold {_COLOURS[check.status]}"))
    for message in check.messages:
        paragraph(console, message, indent=2, hang=2)
    for note in check.notes:
        remark(console, "note", note)
    for plan in check.plans:
        draw_plan(console, plan, verbose)
    for entry in check.entries:
        draw_entry(console, entry, verbose)
