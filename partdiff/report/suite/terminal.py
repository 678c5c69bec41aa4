"""The suite in a terminal: each check that has something to say, then a table and the verdict."""

from __future__ import annotations

from rich.console import Console

from partdiff.analysis.english import listing
from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.report.console import paragraph, to_text
from partdiff.report.suite import wording
from partdiff.report.terminal import draw_finding, table

_STYLES = {
    "passed": "bold green",
    "improved": "bold cyan",
    "regressed": "bold red",
    "error": "bold magenta",
}


def render(result: SuiteResult) -> str:
    return to_text(lambda console: draw(console, result))


def draw(console: Console, result: SuiteResult, *, verbose: bool = False) -> None:
    """The verdict comes last, since the end of a CI log is what is seen first."""
    for check in result.checks:
        if check.messages or check.notes:
            draw_check(console, check, verbose=verbose)
            console.print()
    if result.checks:
        table(console, wording.HEADER, list(map(wording.row, result.checks)), numbers=2)
        console.print()
    for note in result.notes:
        paragraph(console, ("note: ", "bold"), note, hang=2)
    heading, sentence = wording.verdict(result)
    paragraph(
        console, (f"{heading}: ", _STYLES["passed" if result.passed else "regressed"]), sentence
    )


def draw_check(console: Console, check: CheckResult, *, verbose: bool = False) -> None:
    paragraph(console, (check.name, "bold"), ": ", (check.status, _STYLES[check.status]))
    for message in check.messages:
        paragraph(console, message, indent=2, hang=2)
    for note in check.notes:
        paragraph(console, ("note: ", "bold"), note, indent=2, hang=2)
    for report in map(wording.explanation, check.explained):
        for finding in report.findings:
            draw_finding(console, report, finding, verbose=verbose)
        for each in report.unexplained:
            console.print()
            told = f"{each.message} At {listing(each.nodes)}."
            paragraph(console, ("unexplained: ", "bold magenta"), told, hang=2)
        for fix in report.fixes:
            console.print()
            paragraph(console, (f"fix [{fix.status}]: ", "bold green"), fix.summary, hang=4)
            paragraph(console, wording.fix_outcome(report, fix), indent=2)
            paragraph(console, ("flags for show and diff: ", "bold"), " ".join(fix.flags), indent=2)
