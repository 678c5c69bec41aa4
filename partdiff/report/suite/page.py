"""The suite as one HTML page."""

from __future__ import annotations

from partdiff.gate.results import SuiteResult
from partdiff.report.view.suite import check_view, heading


def render(result: SuiteResult) -> str:
    from partdiff.report.html import render_suite  # Graphviz is slow to load

    checks = list(map(check_view, result.checks))
    return render_suite(heading(result), checks, result.notes, result.exit_code)
