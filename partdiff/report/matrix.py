"""One table of every backend against each side, for `--backend all`."""

from __future__ import annotations

from collections.abc import Mapping

from rich.console import Console

from partdiff.analysis.results import DiffReport, Report, SideReport
from partdiff.report import json_report, markdown, terminal
from partdiff.report.console import paragraph

_LEGEND = "Each cell is layers offloaded / regions. Name a backend to see its causes and fixes."


def draw(console: Console, reports: Mapping[str, Report]) -> None:
    header, rows = _table(reports)
    terminal.table(console, header, rows, numbers=len(header))
    console.print()
    paragraph(console, (_LEGEND, "dim"))


def render_markdown(reports: Mapping[str, Report]) -> str:
    return f"{markdown.table(*_table(reports))}\n\n{_LEGEND}\n"


def render_json(reports: Mapping[str, Report]) -> str:
    each = {name: json_report.report_data(report) for name, report in reports.items()}
    return json_report.dumps({"schema": json_report.SCHEMA, "backends": each})


def _table(reports: Mapping[str, Report]) -> tuple[list[str], list[list[str]]]:
    first = next(iter(reports.values()))
    last = "placement" if isinstance(first, DiffReport) else "first cause"
    rows = [
        [_name(name, report), *map(_cell, report.sides), _outcome(report)]
        for name, report in reports.items()
    ]
    return ["backend", *(side.label for side in first.sides), last], rows


def _name(name: str, report: Report) -> str:
    modelled = any(side.snapshot.evidence == "modelled" for side in report.sides)
    return f"{name} (modelled)" if modelled else name


def _cell(side: SideReport) -> str:
    figures = side.figures
    return (
        f"{figures.layers} / {len(figures.regions)}" if figures.status == "ok" else figures.status
    )


def _outcome(report: Report) -> str:
    cause = report.root_causes[0].code if report.root_causes else ""
    if not isinstance(report, DiffReport) or report.failed:
        return cause
    return "same" if report.same_placement else f"differs: {cause or 'unexplained'}"
