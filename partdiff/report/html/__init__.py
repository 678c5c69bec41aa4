"""The report as one HTML file that needs nothing else."""

from partdiff.report.html.page import render, render_suite
from partdiff.report.view.suite import CheckView as SuiteEntry

__all__ = ["SuiteEntry", "render", "render_suite"]
