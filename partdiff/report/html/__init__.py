"""The report as one HTML file that needs nothing else."""

from partdiff.report.html.page import SuiteEntry, render, render_suite

__all__ = ["SuiteEntry", "render", "render_suite"]
