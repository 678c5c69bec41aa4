"""Gathers one side's blockers and lets the causes claim them."""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.causes import (
    CAUSES,
    CLAIMS,
    different_models,
    importer_fault,
    pipeline_failed,
    region_cycle,
)
from partdiff.analysis.compare import Gap, View
from partdiff.analysis.diagnosis import Blocker, Diagnosis, nodes_of
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.diagnosis.links import linked
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Unexplained
from partdiff.analysis.wording.english import operators, stay
from partdiff.snapshot import INPUT, Node


def explain(
    side: PlacedGraph, view: View | None = None, known: Knowledge | None = None
) -> tuple[list[Finding], list[Unexplained]]:
    """Why the side lags behind the other one or, without a view, why anything is on the host."""
    diagnosis = Diagnosis(side, view, known or Knowledge())
    if not side.ok:
        return [*pipeline_failed.survey(diagnosis), *importer_fault.faults(diagnosis)], []
    if view and different_models.strangers(diagnosis):
        return [*different_models.survey(diagnosis), *importer_fault.faults(diagnosis)], []
    waiting = _against_other(diagnosis, view) if view else _alone(diagnosis)
    for cause in CLAIMS:
        groups: dict[Hashable | None, list[Blocker]] = {}
        for blocker in waiting:
            groups.setdefault(cause.claim(blocker), []).append(blocker)
        waiting = groups.pop(None, [])
        for blockers in groups.values():
            assert cause.describe is not None
            diagnosis.findings.append(cause.describe(diagnosis, blockers))
    for cause in CAUSES:
        diagnosis.findings += list(cause.survey(diagnosis))
    findings = linked(
        [*diagnosis.findings, *importer_fault.faults(diagnosis)], diagnosis.follows_from
    )
    return findings, _unexplained(diagnosis, waiting)


def _against_other(diagnosis: Diagnosis, view: View) -> list[Blocker]:
    side = diagnosis.side
    on_host = {node.id: node for node in (*view.stranded, *view.new_heavy_on_host)}
    cuts = []
    for gap in view.gaps:
        hosts = [copy for copy in map(side.host_copy, gap.between) if copy is not None]
        split = side.offloaded(gap.above) and side.offloaded(gap.below)
        for node in hosts:
            if split or all(map(view.other.offloaded, view.partners(node))):
                on_host[node.id] = node
        if split and not hosts:
            cuts.append(Blocker(diagnosis, gap.below, gap))
    others = [node for node in side.graph.nodes if node.judged_as in diagnosis.known.masked]
    others += filter(None, map(region_cycle.detour, cuts))
    others += (
        layer for layer in view.unmatched_layers if different_models.respelt(diagnosis, layer)
    )
    others += _where_the_other_side_offloads(diagnosis, view)
    on_host.update({node.id: node for node in others if node.region is None})
    return [Blocker(diagnosis, on_host[node]) for node in sorted(on_host)] + cuts


def _where_the_other_side_offloads(diagnosis: Diagnosis, view: View) -> list[Node]:
    """Fragments that stand in the place of a layer which has no partner here."""
    lone = {layer.origin for layer in view.mirror.unmatched_layers if view.other.offloaded(layer)}
    counterparts = [
        counterpart
        for counterpart in diagnosis.known.counterparts
        if lone.intersection(counterpart.theirs.nodes)
    ]
    return [
        node for counterpart in counterparts for node in diagnosis.places.nodes_in(counterpart.ours)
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
