"""What every cause works with: the side under examination, its blockers, and what is known."""

from partdiff.analysis.diagnosis.blockers import (
    Blocker,
    Diagnosis,
    distinct,
    nodes_of,
    remedies_for,
)
from partdiff.analysis.diagnosis.cause import Cause

__all__ = ["Blocker", "Cause", "Diagnosis", "distinct", "nodes_of", "remedies_for"]
