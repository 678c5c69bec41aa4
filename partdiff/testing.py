"""Assertions for a project's own tests."""

from __future__ import annotations

from typing import Unpack

from partdiff import api
from partdiff.analysis.results import DiffReport
from partdiff.config import Keywords
from partdiff.experiments.models import Source
from partdiff.report import render


def assert_same_placement(left: Source, right: Source, **keywords: Unpack[Keywords]) -> DiffReport:
    """Raise AssertionError, with the report of `diff`, unless both sides ran and agree."""
    __tracebackhide__ = True  # pytest then points at the caller
    report = api.diff(left, right, **keywords)
    if not report.same_placement:
        raise AssertionError(render(report))
    return report
