"""The plain data that passes between workers and analysis. Standard library only."""

from partdiff.snapshot.graph import (
    EXTERNAL,
    INPUT,
    Graph,
    Node,
    Operand,
    Region,
    RuleVerdict,
    Tensor,
)
from partdiff.snapshot.record import (
    Failure,
    ImporterFault,
    ModelInfo,
    Numerics,
    PassRecord,
    Settings,
    Snapshot,
)

__all__ = [
    "EXTERNAL",
    "INPUT",
    "Failure",
    "Graph",
    "ImporterFault",
    "ModelInfo",
    "Node",
    "Numerics",
    "Operand",
    "PassRecord",
    "Region",
    "RuleVerdict",
    "Settings",
    "Snapshot",
    "Tensor",
]
