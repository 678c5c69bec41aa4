"""The plain data that passes between workers and analysis. Standard library only."""

from partdiff.snapshot.graph import EXTERNAL, INPUT, Attempt, Graph, Node, Operand, Region, Tensor
from partdiff.snapshot.record import (
    Failure,
    ModelInfo,
    Numerics,
    PassRecord,
    Settings,
    Snapshot,
)

__all__ = [
    "EXTERNAL",
    "INPUT",
    "Attempt",
    "Failure",
    "Graph",
    "ModelInfo",
    "Node",
    "Numerics",
    "Operand",
    "PassRecord",
    "Region",
    "Settings",
    "Snapshot",
    "Tensor",
]
