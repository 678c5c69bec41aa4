"""What a check's partition was when it was last accepted."""

from partdiff.gate.baseline.drift import drift
from partdiff.gate.baseline.missing import astray
from partdiff.gate.baseline.record import Baseline, as_snapshot, has_same_graph, record
from partdiff.gate.baseline.storage import NewerBaselineError, dumps, load, save

__all__ = [
    "Baseline",
    "NewerBaselineError",
    "as_snapshot",
    "astray",
    "drift",
    "dumps",
    "has_same_graph",
    "load",
    "record",
    "save",
]
