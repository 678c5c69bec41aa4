"""Foresees the crash of TVM's PartitionGraph on a region that feeds itself through the host."""

from __future__ import annotations

from collections import Counter
from typing import Dict, List, NamedTuple, Set

from partdiff import catalog
from partdiff.engines.relay.rewrites import restore_batch_norm
from partdiff.snapshot import Graph, Node, Remedy
from partdiff.worker.dpu.decision import Decision


class Crash(NamedTuple):
    trigger: str
    nodes: List[Node]
    remedies: List[Remedy]


def foresee_crash(graph: Graph, decision: Decision) -> Crash | None:
    detour = _detour(graph, decision.kept)
    if not detour:
        return None
    verdicts = {node: decision.verdicts[node] for node in detour if node in decision.verdicts}
    cuts = [node for node, verdict in verdicts.items() if verdict.outcome != "accepted"]
    cuts = cuts or list(verdicts)
    reason = Counter(verdicts[node].reason for node in cuts).most_common(1)[0][0]
    cuts = [node for node in cuts if verdicts[node].reason == reason]
    remedies: List[Remedy] = []
    for node, verdict in verdicts.items():
        found = verdict.remedies
        if verdict.outcome != "accepted":
            found = found + catalog.steps_against("relay", graph, graph.nodes[node], verdict)
        remedies = list(dict.fromkeys(remedies + found))
    advice = "Make the operators of that branch supported, or cut the model before it rejoins."
    if restore_batch_norm.REWRITE.step() in remedies:
        advice = (
            "Keep the batch norm before each such activation when exporting, or put one back "
            "with --before restore-batch-norm."
        )
    trigger = (
        "The island that PyXIR keeps has a side branch that leaves it and comes back, which "
        f"crashes TVM's PartitionGraph. The branch is cut at {len(cuts)} "
        f"{graph.nodes[cuts[0]].op} call{'s' * (len(cuts) > 1)}: {reason}. {advice}"
    )
    return Crash(trigger, [graph.nodes[node] for node in cuts], remedies)


def _detour(graph: Graph, kept: Set[int]) -> List[int]:
    """The nodes on any path from a region back into it.

    MergeCompilerRegions joins all marked neighbours: it cannot see paths through unmarked calls.
    """
    group = _groups(graph, kept)
    forward: Dict[int, Set[int]] = {number: set() for number in group}
    backward: Dict[int, Set[int]] = {number: set() for number in group}
    for node in graph.nodes:
        for producer in node.producers:
            if group[producer] != group[node.id]:
                forward[group[producer]].add(group[node.id])
                backward[group[node.id]].add(group[producer])
    looping: Set[int] = set()
    for region in {group[node] for node in kept}:
        looping |= _reached(region, forward) & _reached(region, backward)
    return [node.id for node in graph.nodes if node.id in looping and node.id not in kept]


def _groups(graph: Graph, kept: Set[int]) -> List[int]:
    """For each node, the first node of its region, or itself on the host."""
    neighbours: Dict[int, Set[int]] = {node: set() for node in kept}
    for node in kept:
        for producer in kept.intersection(graph.nodes[node].producers):
            neighbours[node].add(producer)
            neighbours[producer].add(node)
    first: Dict[int, int] = {}
    for node in sorted(kept):
        if node not in first:
            first.update(dict.fromkeys(_reached(node, neighbours), node))
    return [first.get(node.id, node.id) for node in graph.nodes]


def _reached(start: int, edges: Dict[int, Set[int]]) -> Set[int]:
    seen: Set[int] = set()
    frontier = [start]
    while frontier:
        new = edges[frontier.pop()] - seen
        seen |= new
        frontier += new
    return seen
