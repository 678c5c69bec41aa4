"""Renders reports. Nothing here decides anything."""

from __future__ import annotations

import importlib
from typing import Literal

from partdiff.analysis.results import Report
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot.verification import Verification

_MODULES = {"text": "terminal", "json": "json_report", "markdown": "markdown", "html": "html"}


def render(
    report: Report | Verification, format: Literal["text", "json", "markdown", "html"] = "text"
) -> str:
    """The report as the command line would write it to a file."""
    if format not in _MODULES:
        raise PartdiffError(f"unknown format '{format}'. {did_you_mean(format, _MODULES)}")
    if isinstance(report, Verification):
        return importlib.import_module(f"{__name__}.verify").render(report, format)
    return importlib.import_module(f"{__name__}.{_MODULES[format]}").render(report)
