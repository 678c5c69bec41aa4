"""Gathers the operators of one side that need explaining, and lets the causes claim them."""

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
from partdiff.analysis.placed import PlacedGraph, attempt_of, built_without_backend
from partdiff.analysis.results import Explanation, Unexplained
from partdiff.analysis.wording.english import operators, stay
from partdiff.snapshot import INPUT, Node


def explain(
    side: PlacedGraph, view: View | None = None, known: Knowledge | None = None
) -> Explanation:
    """Why the side lags behind the other one or, without a view, why anything is on the host."""
    diagnosis = Diagnosis(side, view, known or Knowledge())
    if not side.ok:
        return Explanation([*pipeline_failed.survey(diagnosis), *importer_fault.faults(diagnosis)])
    if view and different_models.strangers(diagnosis):
        return Explanation([*different_models.survey(diagnosis), *importer_fault.faults(diagnosis)])
    if view is None and built_without_backend(side.snapshot):
        return Explanation()
    waiting = _against_other(diagnosis, view) if view else _alone(diagnosis)
    for cause in CLAIMS:
        groups: dict[Hashable | None, list[Blocker]] = {}
        for blocker in waiting:
            groups.setdefault(cause.claim(blocker), []).append(blocker)
        waiting = groups.pop(None, [])  # the next cause is offered what this one did not claim
        for blockers in groups.values():
            assert cause.describe is not None
            diagnosis.findings.append(cause.describe(diagnosis, blockers))
    for cause in CAUSES:
        diagnosis.findings += list(cause.survey(diagnosis))
    findings = [*diagnosis.findings, *importer_fault.faults(diagnosis)]
    return Explanation(linked(findings, diagnosis.follows_from), _unexplained(diagnosis, waiting))


def may_change(hypotheses: Explanation, view: View | None, known: Knowledge) -> bool:
    """Whether what is `known` about fragments can alter an explanation that was made without it."""
    if not (known.counterparts or known.identities):
        return False
    # Where there was nothing to explain, fragments only add what stands for an unmatched layer.
    unmatched = view is not None and bool(view.unmatched_layers or view.mirror.unmatched_layers)
    return unmatched or bool(hypotheses.findings or hypotheses.unexplained)


def _against_other(diagnosis: Diagnosis, view: View) -> list[Blocker]:
    """The operators that only this side leaves on the host, and then its own region boundaries."""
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
    detours = filter(None, map(region_cycle.detour, cuts))
    others += [node for node in detours if not region_cycle.is_on_both_hosts(diagnosis, node)]
    others += [each for each in view.unmatched_layers if different_models.respelt(diagnosis, each)]
    others += [each for each in view.unmatched_layers if attempt_of(each, "refused")]
    others += _where_the_other_side_offloads(diagnosis, view)
    on_host.update({node.id: node for node in others if node.region is None})
    return [Blocker(diagnosis, on_host[node]) for node in sorted(on_host)] + cuts


def _where_the_other_side_offloads(diagnosis: Diagnosis, view: View) -> list[Node]:
    """Fragments that stand in the place of a layer which has no partner here."""
    lone = {layer.origin for layer in view.mirror.unmatched_layers if view.other.offloaded(layer)}
    nodes = []
    for counterpart in diagnosis.known.counterparts:
        if lone.intersection(counterpart.theirs.nodes):
            nodes += diagnosis.places.nodes_in(counterpart.ours)
    return nodes


def _alone(diagnosis: Diagnosis) -> list[Blocker]:
    """Every operator on the host, and then every edge from one region straight into another."""
    side = diagnosis.side
    copies = (side.host_copy(node) for node in side.outline.nodes if node.op != INPUT)
    blockers = [Blocker(diagnosis, node) for node in copies if node is not None]
    if not side.snapshot.merges_regions:
        return blockers
    for node in side.graph.nodes:
        for above in (side[producer] for producer in node.producers):
            if None not in (node.region, above.region) and node.region != above.region:
                blockers.append(Blocker(diagnosis, node, Gap(above, node, [])))
    return blockers


def _unexplained(diagnosis: Diagnosis, unclaimed: list[Blocker]) -> list[Unexplained]:
    side, found = diagnosis.side, []

    def add(nodes: list[Node], message: str) -> None:
        found.append(Unexplained(side.name, side.names(nodes), message, [n.id for n in nodes]))

    covered = {node for finding in diagnosis.findings for node in finding.node_ids}
    if on_host := nodes_of([b for b in unclaimed if not b.gap and b.node.id not in covered]):
        if side.snapshot.evidence == "inferred":
            why = "A dump does not say why."
        else:
            why = "No pattern or check of the backend was seen to decide that."
        add(on_host, f"{stay(on_host)}. {why}")
    if diagnosis.view and (cut_off := nodes_of([b for b in unclaimed if b.gap])):
        add(
            cut_off,
            f"A region boundary parts {operators(cut_off)} from the operators above, "
            f"which they share a region with in {diagnosis.other_label}.",
        )
    return found
