"""Where the gate still finds `percent`."""

from partdiff.report.view.summary import percent

__all__ = ["percent"]
