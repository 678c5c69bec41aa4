"""The terminal report: the verdict, the figures, the causes, the fix."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from partdiff.analysis.english import count, listing
from partdiff.analysis.results import DiffReport, Finding, Fix, Report, SideReport
from partdiff.report import words
from partdiff.report.console import paragraph, print_line, text, to_text
from partdiff.report.escaping import printable
from partdiff.report.passes import timeline

_VERDICT_STYLES = ("bold green", "bold yellow", "bold red")
_ROLE_STYLES = {"root": "bold red", "consequence": "bold yellow", "advice": "bold blue"}
_MOST_NAMES = 2
_MOST_REGIONS = 12
_WIDEST_TITLE = 24
_WIDEST_NAME = 74


def render(report: Report) -> str:
    return to_text(lambda console: draw(console, report))


def draw(console: Console, report: Report, *, verbose: bool = False) -> None:
    heading, sentence = words.verdict(report)
    paragraph(console, (f"{heading}: ", _VERDICT_STYLES[report.exit_code]), sentence)
    console.print()
    labels = _column_titles(report)
    table(
        console, [words.backend(report), *labels], [[a, *b] for a, b in words.figure_rows(report)]
    )
    if isinstance(report, DiffReport) and not report.failed:
        paragraph(console, (words.alignment(report), "dim"))
    if not isinstance(report, DiffReport):
        _regions(console, report.sides[0], verbose)
    for finding in report.findings:
        if finding.role != "advice":
            draw_finding(console, report, finding, verbose=verbose)
    for each in report.unexplained:
        console.print()
        paragraph(console, ("unexplained", "bold magenta"), f" in {report.side(each.side).label}")
        paragraph(console, each.message, indent=2)
        _names(console, each.nodes, verbose)
    best = words.best_fixes(report)
    for fix in report.fixes:
        rewrites = fix.status == "confirmed" and not any(
            b.python for b in best if b.side == fix.side
        )
        _fix(console, report, fix, with_code=any(fix is b for b in best) or rewrites)
    for finding in report.findings:
        if finding.role == "advice":
            draw_finding(console, report, finding, verbose=verbose)
    for number, note in enumerate(report.notes):
        console.print(end="" if number else "\n")
        _remark(console, "note", note, indent=0)
    if verbose:
        _details(console, report)


def draw_finding(
    console: Console, report: Report, finding: Finding, *, verbose: bool = False
) -> None:
    console.print()
    title = f"{words.ROLES[finding.role]} [{finding.code}]", _ROLE_STYLES[finding.role]
    paragraph(console, title, f" {words.origin(report, finding)}", hang=4)
    paragraph(console, finding.message, indent=2)
    if finding.role == "root" or verbose:
        _names(console, finding.nodes, verbose)
    _remark(console, "check", words.check(finding))
    for note in finding.notes:
        _remark(console, "note", note)
    fixed = any(fix.side == finding.side for fix in words.best_fixes(report))
    if finding.role == "advice" or (finding.role == "root" and not fixed):
        _remark(console, "help", finding.help)


def table(
    console: Console, header: Sequence[str], rows: Sequence[Sequence[str]], *, numbers: int = 1
) -> None:
    """Columns from `numbers` on are set flush right."""
    grid = Table(box=None, pad_edge=False, padding=(0, 0, 0, 2), header_style="bold")
    for column, title in enumerate(header):
        grid.add_column(
            text(printable(title)),
            justify="right" if column >= numbers else "left",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(text(printable(cell)) for cell in row))
    for line in console.render_lines(grid, pad=False):
        print_line(console, text(*((part.text, str(part.style or "")) for part in line)))


def _column_titles(report: Report) -> list[str]:
    labels = [side.label for side in report.sides]
    if sum(map(len, labels)) <= 2 * _WIDEST_TITLE:
        return labels
    ends = [
        each if len(each) <= _WIDEST_TITLE else f"…{each[1 - _WIDEST_TITLE :]}" for each in labels
    ]
    return ends if len(set(ends)) == len(ends) else [side.name for side in report.sides]


def _remark(console: Console, kind: str, content: str, indent: int = 2) -> None:
    if content:
        paragraph(console, (f"{kind}: ", "bold"), content, indent=indent, hang=2)


def _names(console: Console, names: list[str], verbose: bool) -> None:
    if not verbose:  # TFLite joins the names of all that it fused
        names = [
            f"{name.partition(';')[0]};…" if ";" in name and len(name) > _WIDEST_NAME else name
            for name in names
        ]
    _remark(console, "at", listing(names, len(names) if verbose else _MOST_NAMES))


def _regions(console: Console, side: SideReport, verbose: bool) -> None:
    regions = side.figures.regions
    shown = regions if verbose else regions[:_MOST_REGIONS]
    rows = [
        [
            str(number),
            ", ".join(f"{n} {op}" for op, n in region.ops.items()),
            str(region.layers),
            f"{region.boundary_bytes:,}",
        ]
        for number, region in enumerate(shown, 1)
    ]
    if rows:
        console.print()
        table(console, ["region", "operators", "layers", "boundary bytes"], rows, numbers=2)
    if len(shown) < len(regions):
        paragraph(
            console, (f"and {count(len(regions) - len(shown), 'more region')} (--verbose)", "dim")
        )


def _fix(console: Console, report: Report, fix: Fix, *, with_code: bool) -> None:
    console.print()
    side = report.side(fix.side)
    style = "bold green" if fix.status == "confirmed" else "bold"
    modelled = " on the model of the backend" if side.snapshot.evidence == "modelled" else ""
    title = f"{'fix' if fix.status in ('confirmed', 'untested') else 'tried'} [{fix.status}]", style
    paragraph(console, title, f" for {side.label}: {fix.summary}", hang=4)
    paragraph(console, words.outcome(fix).replace("Re-run", f"Re-run{modelled}", 1), indent=2)
    if fix.status in ("confirmed", "untested"):
        _remark(console, "flags", " ".join(fix.flags))
    if with_code and fix.script:
        console.print()
        for line in fix.script.splitlines():  # never indented or wrapped, so that it can be pasted
            print_line(console, text((line, "cyan")))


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
            _remark(console, "applied", cure)
