"""One table of every backend against each side, for `--backend all`."""

from __future__ import annotations

from collections.abc import Mapping

from rich.console import Console

from partdiff.analysis.figures import heavy_tally
from partdiff.analysis.results import DiffReport, Report, SideReport
from partdiff.report import json_report, markdown
from partdiff.report.console import paragraph, table
from partdiff.report.view.costs import time_of
from partdiff.report.view.summary import precision_remark

_LEGEND = "Name a backend to see its causes and fixes."


def draw(console: Console, reports: Mapping[str, Report]) -> None:
    header, rows = _table(reports)
    paragraph(console, _title(reports))
    console.print()
    table(console, header, rows, numbers=len(header))
    console.print()
    paragraph(console, (_LEGEND, "dim"))


def render_markdown(reports: Mapping[str, Report]) -> str:
    parts = markdown.escape(_title(reports)), markdown.table(*_table(reports)), _LEGEND
    return "\n\n".join(parts) + "\n"


def render_json(reports: Mapping[str, Report]) -> str:
    each = {name: json_report.report_data(report) for name, report in reports.items()}
    return json_report.dumps({"schema": json_report.SCHEMA, "backends": each})


def _title(reports: Mapping[str, Report]) -> str:
    sides = next(iter(reports.values())).sides
    named = [f"{side.label} ({side.name})" if sides[1:] else side.label for side in sides]
    return f"Layers offloaded, and in how many regions: {' against '.join(named)}."


def _table(reports: Mapping[str, Report]) -> tuple[list[str], list[list[str]]]:
    first = next(iter(reports.values()))
    columns = ["left", "right", "placement"] if first.sides[1:] else ["layers", "first cause"]
    rows = [
        [_name(name, report), *map(_cell, report.sides), _outcome(report)]
        for name, report in reports.items()
    ]
    return ["backend", *columns], rows


def _name(name: str, report: Report) -> str:
    modelled = any(side.snapshot.evidence == "modelled" for side in report.sides)
    return f"{name} (modelled)" if modelled else name


def _cell(side: SideReport) -> str:
    figures = side.figures
    if figures.status != "ok":
        return figures.status
    cell = f"{figures.layers.offloaded}/{figures.layers.total} in {len(figures.regions)}"
    cell += precision_remark(figures)
    if figures.estimate:
        cell += f", estimated {time_of(figures.estimate, 'total')}"
    others = figures.other_heavy_on_host
    return f"{cell}, without {heavy_tally(others)}" if others else cell


def _outcome(report: Report) -> str:
    cause = report.root_causes[0].code if report.root_causes else ""
    if not isinstance(report, DiffReport) or report.failed:
        return cause
    return "same" if report.same_placement else cause or "differs"
