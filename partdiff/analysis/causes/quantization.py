"""The sides are quantised differently.

One side computes in floating point and the other in integers, or one wraps floating-point layers
in quantise and dequantise operators (QDQ) where the other has integer layers. A backend has
separate rules for each form, and often takes only one of them.

No rewrite is tried, since each would change the numbers. Export both sides with the same scheme,
the one that the backend supports.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from partdiff.analysis.case import Blocker, Case, Cause, nodes_of
from partdiff.analysis.phrases import listing, sentence, stay, verdict
from partdiff.analysis.results import Finding
from partdiff.analysis.side import Side
from partdiff.snapshot import Node, ops


def scheme(side: Side) -> str:
    kinds = sorted({layer.inputs[0].type.dtype for layer in side.outline.layers} - {""})
    integers = [kind for kind in kinds if "int" in kind]
    if integers:
        return f"quantised to {listing(integers)}"
    if any(map(ops.is_quantized, side.outline.nodes)):
        return "floating-point with quantise and dequantise operators"
    return listing(kinds) or "floating-point"


def _schemes_differ(case: Case) -> bool:
    sides = (case.side, case.view.other) if case.view else ()
    known = all(side.outline.layers and side.outline.layers[0].type.dtype for side in sides)
    return known and len(set(map(scheme, sides))) > 1


def _dtypes(node: Node) -> set[str]:
    return {operand.type.dtype for operand in node.inputs[:1]}


def _refuses_scales(blocker: Blocker) -> bool:
    """A check of quantised operators failed on no attribute, so on their operands."""
    attempt = blocker.refusals[0]
    tested = [blocker.node, *(blocker.case.side[node] for node in attempt.covers)]
    on_attribute = any(attempt.subject in node.attrs for node in tested)
    return any(map(ops.is_quantized, tested)) and not on_attribute


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.gap or blocker.outcome == "accepted":
        return None
    if not blocker.case.once(CAUSE.code, _schemes_differ):
        return None
    retyped = any(_dtypes(blocker.node) != _dtypes(partner) for partner in blocker.partners)
    if blocker.refusals:
        if retyped and any("dtype" in a.subject for a in blocker.refusals):
            return True
        return True if _refuses_scales(blocker) else None
    nodes = filter(None, (blocker.node, blocker.neighbour, *blocker.partners))
    return True if retyped or any(map(ops.is_quantized, nodes)) else None


def _contrast(case: Case) -> str:
    assert case.view is not None
    return f"This side is {scheme(case.side)}, and {case.other_label} is {scheme(case.view.other)}."


def describe(case: Case, blockers: list[Blocker]) -> Finding:
    nodes = nodes_of(blockers)
    first = min(blockers, key=lambda blocker: not ops.is_layer(blocker.node)).attempt
    return case.finding(
        CAUSE.code,
        nodes,
        "exporter",
        f"{_contrast(case)} {sentence(stay(nodes))}",
        check=first,
        notes=[verdict(first)] if first else [],
        help="export both sides with the same quantisation",
    )


def survey(case: Case) -> Iterator[Finding]:
    told = any(finding.code == CAUSE.code for finding in case.findings)
    if not told and case.once(CAUSE.code, _schemes_differ):
        nodes = [node for node in case.side.outline.nodes if ops.is_quantized(node)]
        if nodes:
            yield case.finding(CAUSE.code, nodes, "exporter", _contrast(case), role="advice")


CAUSE = Cause("quantization", __doc__, claim, describe, survey)
