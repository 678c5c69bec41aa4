"""Batch norm is folded on one side only, and that changes what is offloaded.

tf2onnx and the TFLite converter fold each batch norm into the layer before it, and a frozen graph
keeps it. Either side can lose by that. A backend may have no rule for batch norm, or a pattern that
a batch norm interrupts. Or it may accept an activation after a batch norm and refuse it after the
bias add that folding leaves, as PyXIR 0.3.1 does.

The fixes that are tried fold the batch norms, or put identity ones back.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import last_pass
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import count, operators, reason_for, sentence, stay
from partdiff.rewrites.step_names import FOLD_BATCH_NORM, RESTORE_BATCH_NORM
from partdiff.snapshot import Aspect, Node, Step, ops


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.diagnosis.view is None or blocker.outcome == "accepted":
        return None
    if node := _in_the_way(blocker):
        return None if _both_files_have_it(blocker.diagnosis, node) else "kept"
    return "folded" if _misses_it(blocker) else None


def _in_the_way(blocker: Blocker) -> Node | None:
    """This side's batch norm, if it is the blocker or is what stopped the blocker's rule."""
    view = blocker.diagnosis.view
    assert view is not None
    for node in blocker.suspects:
        if view.ours.unfolded.get(view.anchors_above[node.id]) is node:
            return node
    return None


def _both_files_have_it(diagnosis: Diagnosis, node: Node) -> bool:
    """Equal fragments that leave the layer out show that nothing was folded into it."""
    counterpart, imported = diagnosis.places.counterpart_at(node), diagnosis.side.snapshot.imported
    if counterpart is None or imported is None or counterpart.pair.status != "equal":
        return False
    return not any(ops.is_layer(imported.nodes[number]) for number in counterpart.ours.nodes)


def _misses_it(blocker: Blocker) -> bool:
    if blocker.unjudged:
        return _follows_fold(blocker.diagnosis, blocker.node) and blocker.diagnosis.once(_cut_there)
    attempt = blocker.attempt
    about_producer = attempt is not None and attempt.aspect is Aspect.PRODUCER
    return about_producer and _follows_fold(blocker.diagnosis, blocker.node)


def _follows_fold(diagnosis: Diagnosis, node: Node) -> bool:
    """Whether the node's partner reads a batch norm that this side has folded."""
    view = diagnosis.view
    assert view is not None
    theirs = view.theirs.unfolded.get(view.anchors_above[node.id])
    sources = [view.other.outline.source(partner) for partner in view.partners(node)]
    return theirs is not None and theirs in sources and not ops.is_layer(node)


def _cut_there(diagnosis: Diagnosis) -> bool:
    """A dump's only evidence: a region ends just where a batch norm is missing."""
    assert diagnosis.view is not None
    sources = (
        diagnosis.side.outline.source(n)
        for n in diagnosis.view.stranded
        if _follows_fold(diagnosis, n)
    )
    return any(source is not None and diagnosis.side.offloaded(source) for source in sources)


def _folder(folded: PlacedGraph) -> str:
    by_pass = last_pass(folded, lambda r: any(ops.bare(op) == "batch_norm" for op in r.removed))
    return "exporter" if by_pass == "unknown" and folded.snapshot.imported else by_pass


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    assert diagnosis.view is not None
    nodes = nodes_of(blockers)
    attempts = [blocker.attempt for blocker in blockers if blocker.attempt]
    rules = list(dict.fromkeys(sentence(reason_for(attempt)) for attempt in attempts))[:2]
    kept = {norm.id: norm for norm in map(_in_the_way, blockers) if norm}
    if kept:
        what = (
            "batch norm"
            if ops.family(min(kept.values(), key=lambda n: n.id)) == "batch_norm"
            else "scale"
        )
        host = [node for node in nodes if node.region is None]
        effect = sentence(stay(host)) if host else "No one pattern spans them, so regions split."
        message = (
            f"This side keeps {count(len(kept), what)} that {diagnosis.other_label} has folded."
        )
        message, folded, step = f"{message} {effect}", diagnosis.view.other, FOLD_BATCH_NORM
    else:
        verb = "follows" if len(nodes) == 1 else "follow"
        source = diagnosis.side.outline.source(nodes[0])
        here = "a bias add" if source and ops.family(source) == "add" else "the layer itself"
        message = (
            f"{operators(nodes)} {verb} {here} here, and a batch norm in {diagnosis.other_label}."
        )
        folded, step = diagnosis.side, RESTORE_BATCH_NORM
        rules = rules or ["The region ends there, so the backend probably refuses that producer."]
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        _folder(folded),
        " ".join([message, *rules]),
        check=attempts[0] if attempts else None,
        evidence="" if attempts else "inferred",
        help="fold the batch norms first" if kept else "export without folding batch norms",
        remedies=[*remedies_for(blockers), Step(step)],
    )


CAUSE = Cause("batch-norm-folded", __doc__, claim, describe, helps_by_remedy=True)
