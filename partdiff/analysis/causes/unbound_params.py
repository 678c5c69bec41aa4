"""Weights are variables, and the backend wants constants.

TVM's TensorFlow importer returns the weights apart from the module, whereas its ONNX importer
binds them. A pipeline that is not given the weights, or does not bind them, therefore works on one
format and fails on the other. The fix binds them first.

If the weights are inputs of the file itself, export it again with the weights included.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import reason_for, stay
from partdiff.rewrites.shared import BIND_PARAMS
from partdiff.snapshot import INPUT, Aspect, Node, RuleVerdict, ops


def _wants_constant(blocker: Blocker) -> RuleVerdict | None:
    return next((a for a in blocker.node.attempts if a.aspect is Aspect.CONSTANT), None)


def _reads_unbound(side: PlacedGraph, node: Node) -> bool:
    derived = [side[producer] for producer in node.producers if producer in side.outline.static]
    return any(o.unbound for o in node.inputs) or any(_reads_unbound(side, d) for d in derived)


def _kernel_is_input(side: PlacedGraph, node: Node) -> bool:
    if ops.family(node) not in ("conv", "deconv") or len(node.producers) < 2:
        return False
    kernel = side[node.producers[1]]
    return (side.outline.source(kernel) or kernel).op == INPUT


def claim(blocker: Blocker) -> Hashable | None:
    attempt, side = _wants_constant(blocker), blocker.diagnosis.side
    if attempt is None:
        return None
    involved = [blocker.node, *(side[node] for node in attempt.covers)]
    if any(_reads_unbound(side, node) for node in involved):
        return "configuration"
    return "exporter" if any(_kernel_is_input(side, node) for node in involved) else None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes, attempt = nodes_of(blockers), _wants_constant(blockers[0])
    assert attempt is not None
    bindable = claim(blockers[0]) == "configuration"
    what = "were never bound" if bindable else "are inputs of the file"
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        str(claim(blockers[0])),
        f"{stay(nodes)}: the weights {what}, and the backend needs constants.",
        check=attempt,
        notes=[reason_for(attempt)],
        help="bind the weights before partitioning" if bindable else "export with the weights",
        remedies=[BIND_PARAMS.step()] if bindable else [],
    )


CAUSE = Cause("unbound-params", __doc__, claim, describe, removable=True, helps_by_remedy=True)
