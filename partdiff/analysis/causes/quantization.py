"""The way in which the model is quantised keeps it on the host.

One side computes in floating point and the other in integers, or one wraps floating-point layers
in quantise and dequantise operators (QDQ) where the other has integer layers. A backend has
separate rules for each form, and often takes only one of them.

It may also take only float models, or only one scale for each tensor. The finding says which scheme
it takes, and which setting of the quantiser gives that. Rewrites from one form to another are tried
where they keep the numbers.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing, reason_for, sentence, stay
from partdiff.snapshot import Aspect, Node, RuleVerdict, ops


def scheme(side: PlacedGraph) -> str:
    kinds = sorted({layer.inputs[0].type.dtype for layer in side.outline.layers} - {""})
    integers = [kind for kind in kinds if "int" in kind]
    if integers:
        return f"quantised to {listing(integers)}"
    if any(map(ops.is_quantized, side.outline.nodes)):
        return "floating-point with quantise and dequantise operators"
    return listing(kinds) or "floating-point"


def schemes_differ(diagnosis: Diagnosis) -> bool:
    return diagnosis.once(_differ)


def _differ(diagnosis: Diagnosis) -> bool:
    sides = (diagnosis.side, diagnosis.view.other) if diagnosis.view else ()
    known = all(side.outline.layers and side.outline.layers[0].type.dtype for side in sides)
    return bool(sides) and known and len(set(map(scheme, sides))) > 1


def _dtypes(node: Node) -> set[str]:
    return {operand.type.dtype for operand in node.inputs[:1]}


def _refuses_scales(blocker: Blocker) -> bool:
    """A check of quantised operators failed on no attribute, so on their operands."""
    attempt = blocker.refusals[0]
    tested = [blocker.node, *(blocker.diagnosis.side[node] for node in attempt.covers)]
    on_attribute = any(attempt.subject in node.attrs for node in tested)
    return any(map(ops.is_quantized, tested)) and not on_attribute


def _about_the_scheme(blocker: Blocker) -> RuleVerdict | None:
    return next(
        (v for v in blocker.node.attempts if v.concept in ("quantised", "per-channel")), None
    )


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.gap or blocker.outcome == "accepted":
        return None
    if _about_the_scheme(blocker):
        return True
    if not schemes_differ(blocker.diagnosis):
        return None
    retyped = any(_dtypes(blocker.node) != _dtypes(partner) for partner in blocker.partners)
    if blocker.refusals:
        if retyped and any(a.aspect is Aspect.DTYPE for a in blocker.refusals):
            return True
        return True if _refuses_scales(blocker) else None
    nodes = filter(None, (blocker.node, blocker.neighbour, *blocker.partners))
    return True if retyped or any(map(ops.is_quantized, nodes)) else None


def _contrast(diagnosis: Diagnosis) -> str:
    assert diagnosis.view is not None
    ours, theirs = scheme(diagnosis.side), scheme(diagnosis.view.other)
    return f"This side is {ours}, and {diagnosis.other_label} is {theirs}."


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes = nodes_of(blockers)
    leader = min(blockers, key=lambda blocker: not ops.is_layer(blocker.node))
    first = _about_the_scheme(leader) or leader.attempt
    told = [_contrast(diagnosis)] if schemes_differ(diagnosis) else []
    told.append(sentence(f"{stay(nodes)}: {reason_for(first)}" if first else stay(nodes)))
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        "exporter",
        " ".join(told),
        check=first,
        help="export both sides with the same quantisation",
        remedies=remedies_for(blockers),
    )


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    told = any(finding.code == CAUSE.code for finding in diagnosis.findings)
    if not told and schemes_differ(diagnosis):
        nodes = [node for node in diagnosis.side.outline.nodes if ops.is_quantized(node)]
        if nodes:
            yield diagnosis.finding(
                CAUSE.code, nodes, "exporter", _contrast(diagnosis), role="advice"
            )


CAUSE = Cause("quantization", __doc__, claim, describe, survey)
