"""Gathers one side's blockers and lets the causes claim them."""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.causes import CAUSES, different_models, pipeline_failed
from partdiff.analysis.compare import Gap, View
from partdiff.analysis.diagnosis import Blocker, Diagnosis, nodes_of
from partdiff.analysis.english import operators, stay
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Unexplained
from partdiff.snapshot import INPUT, Node, ops


def explain(side: PlacedGraph, view: View | None = None) -> tuple[list[Finding], list[Unexplained]]:
    """Why the side lags behind the other one or, without a view, why anything is on the host."""
    diagnosis = Diagnosis(side, view)
    if not side.ok:
        return list(pipeline_failed.survey(diagnosis)), []
    if view and different_models.unrelated(view):
        return list(different_models.survey(diagnosis)), []
    waiting = _against_other(diagnosis, view) if view else _alone(diagnosis)
    for cause in CAUSES:
        groups: dict[Hashable | None, list[Blocker]] = {}
        for blocker in waiting:
            groups.setdefault(cause.claim(blocker), []).append(blocker)
        waiting = groups.pop(None, [])
        for blockers in groups.values():
            assert cause.describe is not None
            diagnosis.findings.append(cause.describe(diagnosis, blockers))
    for cause in CAUSES:
        diagnosis.findings += list(cause.survey(diagnosis))
    return diagnosis.findings, _unexplained(diagnosis, waiting)


def _against_other(diagnosis: Diagnosis, view: View) -> list[Blocker]:
    side = diagnosis.side
    on_host = {node.id: node for node in view.stranded}
    cuts = []
    for gap in view.gaps:
        hosts = [copy for copy in map(side.host_copy, gap.between) if copy is not None]
        split = side.offloaded(gap.above) and side.offloaded(gap.below)
        for node in hosts:
            if split or all(map(view.other.offloaded, view.partners(node))):
                on_host[node.id] = node
        if split and not hosts:
            cuts.append(Blocker(diagnosis, gap.below, gap))
    on_host.update({pad.id: pad for pad in _masked_pads(view)})
    return [Blocker(diagnosis, on_host[node]) for node in sorted(on_host)] + cuts


def _masked_pads(view: View) -> list[Node]:
    """Pads below a stranded operator, which would cut the region even if that were offloaded."""
    side, stranded = view.side, {node.id for node in view.stranded}

    def below_stranded(node: Node | None) -> bool:
        while node and not side.offloaded(node) and not view.partners(node):
            node = side.outline.source(node)
        return node is not None and node.id in stranded

    return [
        pad
        for pad in side.outline.nodes
        if ops.family(pad) == "pad" and not view.partners(pad) and below_stranded(pad)
        for reader in side.outline.readers(pad)
        if side.offloaded(reader) and any(map(view.other.offloaded, view.partners(reader)))
    ]


def _alone(diagnosis: Diagnosis) -> list[Blocker]:
    side = diagnosis.side
    copies = (side.host_copy(node) for node in side.outline.nodes if node.op != INPUT)
    blockers = [Blocker(diagnosis, node) for node in copies if node is not None]
    for node in side.graph.nodes if side.snapshot.merges_regions else ():
        for above in (side[producer] for producer in node.producers):
            if None not in (node.region, above.region) and node.region != above.region:
                blockers.append(Blocker(diagnosis, node, Gap(above, node, [])))
    return blockers


def _unexplained(diagnosis: Diagnosis, blockers: list[Blocker]) -> list[Unexplained]:
    covered = {node for finding in diagnosis.findings for node in finding.node_ids}
    on_host = nodes_of([b for b in blockers if not b.gap and b.node.id not in covered])
    cut_off = nodes_of([b for b in blockers if b.gap and diagnosis.view])
    why = "A dump does not say why." if diagnosis.side.snapshot.evidence == "inferred" else _UNSEEN
    apart = f"above, which they share a region with in {diagnosis.other_label}"
    return [
        Unexplained(
            diagnosis.side.name, diagnosis.side.names(nodes), message, [n.id for n in nodes]
        )
        for nodes, message in (
            (on_host, f"{stay(on_host)}. {why}"),
            (cut_off, f"A region boundary parts {operators(cut_off)} from the operators {apart}."),
        )
        if nodes
    ]


_UNSEEN = "No pattern or check of the backend was seen to decide that."
