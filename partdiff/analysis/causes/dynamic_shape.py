"""A dimension is symbolic, and the backend wants a number.

This is reported only when the check that failed was looking at a symbolic dimension. By default
partdiff takes an unknown batch as 1; --symbolic-batch keeps it.

Give the importer a fixed shape. The fix that is tried sets the inputs' symbolic dimensions to 1.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import stay
from partdiff.snapshot import INPUT, RuleVerdict


def _saw_symbol(blocker: Blocker) -> RuleVerdict | None:
    tensors = [*(operand.type for operand in blocker.node.inputs), *blocker.node.outputs]
    if not any(None in tensor.shape for tensor in tensors):
        return None
    return next((a for a in blocker.refusals if a.symbolic), None)


def claim(blocker: Blocker) -> Hashable | None:
    return True if _saw_symbol(blocker) else None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes, attempt = nodes_of(blockers), _saw_symbol(blockers[0])
    assert attempt is not None
    inputs = [n for n in diagnosis.side.graph.nodes if n.op == INPUT and None in n.type.shape]
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        "exporter" if inputs else "importer",
        f"{stay(nodes)} because a dimension is symbolic: {attempt.reason}.",
        check=attempt,
        notes=[f"the input {node.label} is {node.type}" for node in inputs],
        help="import the model with a fixed shape",
        remedies=remedies_for(blockers),
    )


CAUSE = Cause("dynamic-shape", __doc__, claim, describe, removable=True, helps_by_remedy=True)
