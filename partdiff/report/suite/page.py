"""The suite as one HTML page."""

from __future__ import annotations

from partdiff.gate.results import SuiteResult


def render(result: SuiteResult) -> str:
    from partdiff.report.html import SuiteEntry, render_suite  # Graphviz is slow to load

    entries = [
        SuiteEntry(check.name, check.status, check.messages + check.notes, check.report)
        for check in result.checks
    ]
    return render_suite("partdiff check", entries)
