"""The plain data that passes between workers and analysis. Standard library only."""

from partdiff.snapshot.graph import (
    EXTERNAL,
    INPUT,
    Aspect,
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
from partdiff.snapshot.remedies import Level, Remedy, SetOption, Step

__all__ = [
    "EXTERNAL",
    "INPUT",
    "Aspect",
    "Failure",
    "Graph",
    "ImporterFault",
    "Level",
    "ModelInfo",
    "Node",
    "Numerics",
    "Operand",
    "PassRecord",
    "Region",
    "Remedy",
    "RuleVerdict",
    "SetOption",
    "Settings",
    "Snapshot",
    "Step",
    "Tensor",
]
