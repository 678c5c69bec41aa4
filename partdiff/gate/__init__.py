"""Checks a suite of models against baselines, reference exports and budgets."""

from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.gate.suite import check

__all__ = ["CheckResult", "SuiteResult", "check"]
