"""The terminal report: the verdict, the figures, the causes, the fix."""

from __future__ import annotations

from rich.console import Console

from partdiff.analysis.results import DiffReport, Report, SideReport
from partdiff.analysis.wording.english import count
from partdiff.report.console import paragraph, print_line, remark, table, text, to_text
from partdiff.report.view import summary
from partdiff.report.view.entries import Entry, entries
from partdiff.report.view.passes import timeline

_VERDICT_STYLES = ("bold green", "bold yellow", "bold red")
_COLOURS = {"root": "red", "consequence": "yellow", "advice": "blue", "unexplained": "magenta"}
_MOST_REGIONS = 12
_WIDEST_TITLE = 24


def render(report: Report) -> str:
    return to_text(lambda console: draw(console, report))


def draw(
    console: Console, report: Report, *, verbose: bool = False, begun: Report | None = None
) -> None:
    """The top of `begun` is on the screen already. Experiments may have changed the verdict."""
    if begun is None:
        draw_top(console, report)
    elif summary.verdict(begun) != summary.verdict(report):
        console.print()
        _verdict(console, report)
    if not isinstance(report, DiffReport):
        _regions(console, report.sides[0], verbose)
    for entry in entries(report, verbose):
        draw_entry(console, entry, verbose)
    for number, note in enumerate(report.notes):
        console.print(end="" if number else "\n")
        remark(console, "note", note, indent=0)
    if verbose:
        _details(console, report)


def _verdict(console: Console, report: Report) -> None:
    heading, sentence = summary.verdict(report)
    paragraph(console, (f"{heading}: ", _VERDICT_STYLES[report.exit_code]), sentence)


def draw_top(console: Console, report: Report) -> None:
    _verdict(console, report)
    console.print()
    labels = _column_titles(report)
    table(
        console,
        [summary.backend(report), *labels],
        [[a, *b] for a, b in summary.figure_rows(report)],
    )
    for caption in summary.captions(report):
        paragraph(console, (caption, "dim"))


def draw_entry(console: Console, entry: Entry, verbose: bool = False) -> None:
    console.print()
    title = f"{entry.title} [{entry.tag}]" if entry.tag else entry.title
    colour = "green" if entry.tag == "confirmed" else _COLOURS.get(entry.kind, "")
    paragraph(console, (title, f"bold {colour}"), f" {entry.context}", hang=4)
    paragraph(console, entry.text, indent=2)
    for label, content in entry.remarks:
        remark(console, label, content)
    if entry.code and verbose:
        console.print()
        for line in entry.code.splitlines():  # never indented or wrapped, so that it can be pasted
            print_line(console, text((line, "cyan")))


def _column_titles(report: Report) -> list[str]:
    labels = [side.label for side in report.sides]
    if sum(map(len, labels)) <= 2 * _WIDEST_TITLE:
        return labels
    ends = [
        each if len(each) <= _WIDEST_TITLE else f"…{each[1 - _WIDEST_TITLE :]}" for each in labels
    ]
    return ends if len(set(ends)) == len(ends) else [side.name for side in report.sides]


def _regions(console: Console, side: SideReport, verbose: bool) -> None:
    regions = summary.region_rows(side)
    shown = regions if verbose else regions[:_MOST_REGIONS]
    if shown:
        console.print()
        table(console, summary.REGION_HEADER, shown, numbers=2)
    if len(shown) < len(regions):
        paragraph(
            console, (f"and {count(len(regions) - len(shown), 'more region')} (--verbose)", "dim")
        )


def _details(console: Console, report: Report) -> None:
    rows = timeline(report)
    if rows:
        console.print()
        table(
            console,
            ["pass (* the sides part)", *(side.label for side in report.sides)],
            [[f"{'*' if row.differs else ' '} {row.name}", *row.effects] for row in rows],
            numbers=3,
        )
    for side in report.sides:
        console.print()
        versions = ", ".join(f"{name} {v}" for name, v in sorted(side.snapshot.versions.items()))
        paragraph(
            console, (side.label, "bold"), f": {versions or side.snapshot.model.format}", hang=2
        )
        for cure in side.snapshot.applied:
            remark(console, "applied", cure)
