"""The terminal report: the verdict, what to do, the figures, and the causes."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import Console

from partdiff.analysis.causes import importer_fault
from partdiff.analysis.results import DiffReport, Report, SideReport
from partdiff.analysis.wording.english import count, listing
from partdiff.report.console import (
    PIPE_WIDTH,
    command,
    paragraph,
    print_line,
    remark,
    table,
    text,
    to_text,
)
from partdiff.report.fitting import ReportPart, fit, height
from partdiff.report.view import summary
from partdiff.report.view.entries import SAVE_IT, Entry, entries
from partdiff.report.view.passes import timeline
from partdiff.report.view.plan import Plan, no_plan, plans

MOST_LINES = 60
"""Of a report without --verbose, at a width of 80 or more."""

_VERDICT_STYLES = ("bold green", "bold yellow", "bold red")
_COLOURS = {"root": "red", "consequence": "yellow", "advice": "blue", "unexplained": "magenta"}
_MOST_REGIONS = 12
_WIDEST_TITLE = 24
_FOOTER_LINES = 3
_SHORT_PLAN = 4
"""How many steps the shortest form of a plan lists."""
_KEY_REMARKS = ("cured by", "worth", "help")


class _Turn(enum.IntEnum):
    """The order in which the parts of a report get their room."""

    SHORT_PLAN = enum.auto()
    SHORT_FIRST_CAUSE = enum.auto()
    SHORT_WARNINGS = enum.auto()
    PLAN = enum.auto()
    SHORT_CAUSES = enum.auto()
    FIRST_CAUSE = enum.auto()
    WARNINGS = enum.auto()
    SHORT_FIXES = enum.auto()
    CAUSES = enum.auto()
    FIXES = enum.auto()
    SHORT_REST = enum.auto()
    REST = enum.auto()
    REGIONS = enum.auto()


def render(report: Report) -> str:
    return to_text(lambda console: draw(console, report))


def draw(
    console: Console, report: Report, *, verbose: bool = False, begun: Report | None = None
) -> None:
    """The top of `begun` is on the screen already. Experiments may have changed the verdict."""
    opening, rest = list(_plan_parts(report, verbose)), list(_other_parts(report, verbose))
    is_new_verdict = begun is not None and summary.verdict(begun) != summary.verdict(report)
    if verbose:
        for part in (*opening, *rest):
            part.chosen = len(part.forms) - 1
    else:
        width = max(console.width, PIPE_WIDTH)
        used = height(partial(draw_top, report=begun or report), width) + _FOOTER_LINES
        if is_new_verdict:
            used += 1 + height(partial(_verdict, report=report), width)
        fit([*opening, *rest], MOST_LINES - used, width)

    if is_new_verdict:
        console.print()
    if begun is None or is_new_verdict:
        _verdict(console, report, verbose)
    for part in opening:
        part.draw(console)
    if begun is None:
        _figures(console, report, verbose)
    for part in rest:
        part.draw(console)
    if verbose:
        _details(console, report)
    else:
        _footer(console, [*opening, *rest])


def draw_top(console: Console, report: Report) -> None:
    """What is known before any experiment."""
    _verdict(console, report)
    _figures(console, report)


def _verdict(console: Console, report: Report, verbose: bool = False) -> None:
    heading, sentence = summary.verdict(report)
    style = _VERDICT_STYLES[report.exit_code]
    paragraph(console, (f"{heading}: ", style), sentence, most=None if verbose else 5)


def _figures(console: Console, report: Report, verbose: bool = False) -> None:
    console.print()
    corner = summary.backend(report)
    header = [corner if verbose else _start_of(corner, 120), *_column_titles(report)]
    table(console, header, [[title, *cells] for title, cells in summary.figure_rows(report)])
    for caption in summary.captions(report):
        paragraph(console, (caption, "dim"), most=None if verbose else 2)


def _plan_parts(report: Report, verbose: bool) -> Iterator[ReportPart]:
    for plan in plans(report):
        short = partial(_draw_short_plan, plan=plan)
        whole = partial(draw_plan, plan=plan, verbose=verbose)
        yield ReportPart("fix", [(_Turn.SHORT_PLAN, short), (_Turn.PLAN, whole)])
    if sentence := no_plan(report):
        yield ReportPart("note", [(_Turn.SHORT_PLAN, partial(_draw_no_plan, sentence=sentence))])


def _other_parts(report: Report, verbose: bool) -> Iterator[ReportPart]:
    """In the order in which they are printed."""
    for number, entry in enumerate(entries(report, verbose)):
        short = partial(_draw_short_entry, entry=entry)
        whole = partial(draw_entry, entry=entry, verbose=verbose)
        noun, first_turn, second_turn = _rank_of(entry, is_first=number == 0)
        yield ReportPart(noun, [(first_turn, short), (second_turn, whole)])
    side = report.sides[0]
    if side.figures.regions and not isinstance(report, DiffReport):
        regions = partial(_regions, side=side, verbose=verbose)
        yield ReportPart("table of regions", [(_Turn.REGIONS, regions)])
    for number, note in enumerate(report.notes):
        short, whole = (partial(_draw_note, note=note, at=number, most=n) for n in (2, None))
        # Many notes must not crowd out the causes.
        turn = _Turn.SHORT_WARNINGS if number < 4 else _Turn.WARNINGS
        yield ReportPart("note", [(turn, short), (_Turn.WARNINGS, whole)])


def _rank_of(entry: Entry, is_first: bool) -> tuple[str, _Turn, _Turn]:
    """What to call the entry, and the turns of its short and its whole form."""
    if entry.kind in ("root", "unexplained"):
        if is_first:
            return "cause", _Turn.SHORT_FIRST_CAUSE, _Turn.FIRST_CAUSE
        return "cause", _Turn.SHORT_CAUSES, _Turn.CAUSES
    if entry.tag == importer_fault.CAUSE.code:  # the user's own build differs from this report
        return "fault of the importer", _Turn.PLAN, _Turn.WARNINGS
    if entry.kind == "fix":
        return "fix", _Turn.SHORT_FIXES, _Turn.FIXES
    return "change tried" if entry.kind == "tried" else "finding", _Turn.SHORT_REST, _Turn.REST


def _footer(console: Console, parts: Sequence[ReportPart]) -> None:
    plurals = {
        "fix": "fixes",
        "change tried": "changes tried",
        "fault of the importer": "faults of the importer",
    }
    left_out = Counter(part.noun for part in parts if part.chosen is None)
    told = [
        count(n, f"more {noun}", f"more {plurals.get(noun, noun + 's')}")
        for noun, n in left_out.items()
    ]
    told = ["the regions" if "regions" in each else each for each in told]
    if any(part.chosen is not None and not part.is_whole for part in parts):
        told.insert(0, "the details")
    if told:
        console.print()
        sentence = f"--verbose has {listing(told, len(told))}."
        paragraph(console, (sentence, "dim"), most=_FOOTER_LINES - 1)


def draw_plan(console: Console, plan: Plan, verbose: bool = False) -> None:
    console.print()
    paragraph(console, (f"{plan.title}: ", "bold green"), plan.headline, hang=4)
    for number, step in enumerate(plan.steps, 1):
        paragraph(console, f"{number}. {step.summary}: ", (step.gives, "bold"), indent=2, hang=3)
        _flags(console, "", step.flags, verbose, indent=5)
    entry = plan.entry
    paragraph(console, (f"{entry.title} [{entry.tag}] ", "bold"), entry.text, indent=2, hang=2)
    for label, content in entry.remarks:
        if not label.startswith("flags"):  # each step has given its own
            _draw_remark(console, entry, label, content, verbose)
    _draw_code(console, entry, verbose)


def _draw_short_plan(console: Console, plan: Plan) -> None:
    console.print()
    paragraph(console, (f"{plan.title}: ", "bold green"), plan.headline, hang=4, most=2)
    for number, step in enumerate(plan.steps[:_SHORT_PLAN], 1):
        told = f"{number}. {_start_of(step.summary, 70)}: "
        paragraph(console, told, (step.gives, "bold"), indent=2, hang=3, most=2)
    if more := len(plan.steps[_SHORT_PLAN:]):
        paragraph(console, f"and {count(more, 'more step')}", indent=2)
    words = plan.entry.commands.get(SAVE_IT, [])
    if 0 < len(" ".join(words)) < 3 * PIPE_WIDTH:
        command(console, f"{SAVE_IT}: ", words, indent=2)


def _draw_no_plan(console: Console, sentence: str) -> None:
    console.print()
    paragraph(console, (sentence, "bold"))


def draw_entry(console: Console, entry: Entry, verbose: bool = False) -> None:
    _draw_title(console, entry)
    paragraph(console, entry.text, indent=2)
    for label, content in entry.remarks:
        _draw_remark(console, entry, label, content, verbose)
    _draw_code(console, entry, verbose)


def _draw_short_entry(console: Console, entry: Entry) -> None:
    _draw_title(console, entry, most=2)
    paragraph(console, entry.text, indent=2, most=3)
    for label, content in entry.remarks:
        if label in _KEY_REMARKS:
            remark(console, label, content, most=2)


def _draw_title(console: Console, entry: Entry, most: int | None = None) -> None:
    console.print()
    title = f"{entry.title} [{entry.tag}]" if entry.tag else entry.title
    colour = "green" if entry.tag == "confirmed" else _COLOURS.get(entry.kind, "")
    paragraph(console, (title, f"bold {colour}"), f" {entry.context}", hang=4, most=most)


def _draw_remark(console: Console, entry: Entry, label: str, content: str, verbose: bool) -> None:
    if label == SAVE_IT:
        command(console, f"{label}: ", entry.commands[label], indent=2)
    elif label in entry.commands:
        _flags(console, f"{label}: ", entry.commands[label], verbose, indent=2)
    else:
        remark(console, label, content)


def _flags(console: Console, label: str, flags: list[str], verbose: bool, indent: int) -> None:
    """A replacement's flag can fill several lines, and cannot be broken."""
    if verbose or all(len(flag) < console.width - indent - 4 for flag in flags):
        command(console, label, flags, indent=indent)
    else:
        told = "see --verbose" if label else "(--verbose has its flag)"
        paragraph(console, (label, "bold"), (told, "dim"), indent=indent)


def _draw_code(console: Console, entry: Entry, verbose: bool) -> None:
    if entry.code and verbose:
        console.print()
        for line in entry.code.splitlines():  # never indented or wrapped, so that it can be pasted
            print_line(console, text((line, "cyan")))


def _draw_note(console: Console, note: str, at: int, most: int | None) -> None:
    if at == 0:
        console.print()
    remark(console, "note", note, indent=0, most=most)


def _column_titles(report: Report) -> list[str]:
    labels = [side.label for side in report.sides]
    if sum(map(len, labels)) <= 2 * _WIDEST_TITLE:
        return labels
    ends = [_end_of(label, _WIDEST_TITLE) for label in labels]
    return ends if len(set(ends)) == len(ends) else [side.name for side in report.sides]


def _end_of(name: str, most: int) -> str:
    return name if len(name) <= most else f"…{name[1 - most :]}"


def _start_of(phrase: str, most: int) -> str:
    return phrase if len(phrase) <= most else f"{phrase[: most - 1]}…"


def _regions(console: Console, side: SideReport, verbose: bool) -> None:
    regions = summary.region_rows(side)
    shown = regions if verbose else regions[:_MOST_REGIONS]
    if shown:
        console.print()
        table(console, summary.region_header(side), shown, numbers=2)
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
