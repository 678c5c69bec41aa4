"""Where two aligned graphs are placed differently, and which placement is better."""

from partdiff.analysis.compare.views import Comparison, Gap, View

__all__ = ["Comparison", "Gap", "View"]
