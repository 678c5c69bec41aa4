"""The suite as one HTML page."""

from __future__ import annotations

from partdiff.gate.results import SuiteResult
from partdiff.report.view.suite import check_view, heading


def render(result: SuiteResult) -> str:
    from partdiff.report.html import render_suite  # Graphviz is slow to load

    return render_suite(heading(result), list(map(check_view, result.checks)), result.notes)
