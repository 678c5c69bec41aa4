"""Renders the result of the gate."""

from __future__ import annotations

from partdiff.gate.results import SuiteResult
from partdiff.report.suite import json_report, junit, markdown, page, terminal
from partdiff.report.suite.terminal import draw

__all__ = ["draw", "render"]

_RENDERERS = {
    "text": terminal.render,
    "json": json_report.render,
    "markdown": markdown.render,
    "junit": junit.render,
    "html": page.render,
}


def render(result: SuiteResult, format: str) -> str:
    return _RENDERERS[format](result)
