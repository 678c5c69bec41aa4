"""Generates the Python that reports show, scripts hold, and workers run."""
