"""Finds out which fragments of the two models are equal, and which change nothing."""

from __future__ import annotations

from collections.abc import Mapping

from partdiff.analysis.knowledge import Knowledge, Rival
from partdiff.analysis.results import Report, SideReport
from partdiff.experiments.fragments import compare_fragments, find_identities
from partdiff.experiments.models import Runnable
from partdiff.experiments.replacements import removal, replacements
from partdiff.snapshot import Graph, Step, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair


def learn(report: Report, models: Mapping[str, Runnable], seconds: float) -> dict[str, Knowledge]:
    graphs = {side.name: side.snapshot.imported or Graph() for side in report.sides}
    pairs: list[FragmentPair] = []
    if len(models) == 2 and all(graph.nodes for graph in graphs.values()):
        left, right = graphs.values()
        pairs = compare_fragments(models["left"], models["right"], left, right, seconds)
    known = {}
    for side in report.sides:
        is_left, blamed = side.name == "left", _blamed(report, side)
        steps: Mapping[FragmentPair, Step] = {}
        identities: dict[Fragment, Step] = {}
        if blamed and (model := models.get(side.name)):
            graph, other = graphs[side.name], "right" if is_left else "left"
            around = {node for node in blamed if not ops.is_layer(graph.nodes[node])}
            for fragment in find_identities(model, graph, around, seconds):
                if step := removal(graph, fragment, model):
                    identities[fragment] = step
            wanted = [
                p for p in pairs if blamed.intersection((p.left if is_left else p.right).nodes)
            ]
            if wanted:
                steps = replacements(model, models[other], graph, graphs[other], wanted, is_left)
        rivals = [
            Rival(*((p.left, p.right) if is_left else (p.right, p.left)), p, steps.get(p))
            for p in pairs
        ]
        known[side.name] = Knowledge(rivals, identities)
    return known


def _blamed(report: Report, side: SideReport) -> set[int]:
    """The imported nodes behind all that may be in the way on this side."""
    snapshot = side.snapshot
    if snapshot.failure and snapshot.imported:
        named = set(snapshot.failure.names)
        return {n.id for n in snapshot.imported.nodes if named.intersection(n.names) or not named}
    told = [f.node_ids for f in report.findings if f.side == side.name and f.role != "advice"]
    told += [each.node_ids for each in report.unexplained if each.side == side.name]
    if snapshot.partitioned is None or snapshot.imported is None or not told:
        return set()
    graph = snapshot.partitioned
    nodes = [graph.nodes[number] for numbers in told for number in numbers]
    nodes += [node for node in graph.nodes if node.region is None and node.attempts]
    nodes = [node for node in nodes if all(v.outcome != "accepted" for v in node.attempts)]
    nodes += [graph.nodes[v.stopped_at] for n in nodes for v in n.attempts if v.stopped_at]
    names = {name for node in nodes if node.origin is None for name in node.names}
    namesakes = {node.id for node in snapshot.imported.nodes if names.intersection(node.names)}
    return namesakes | {node.origin for node in nodes if node.origin is not None}
