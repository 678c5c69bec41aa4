"""Finds the imported graph's fragments again in the partitioned one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from partdiff.analysis.align.buckets import group
from partdiff.analysis.knowledge import Knowledge, Rival
from partdiff.analysis.placed import PlacedGraph
from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment

T = TypeVar("T")


class FragmentPlaces:
    def __init__(self, side: PlacedGraph, known: Knowledge) -> None:
        self._side = side
        self._heirs = _heirs(side) if known.rivals or known.identities else {}
        self._identities = self._by_node((each, each) for each in known.identities)
        smallest_first = sorted(known.rivals, key=lambda rival: len(rival.ours.nodes))
        self._rivals = self._by_node((rival.ours, rival) for rival in smallest_first)
        if self._rivals:
            self._spread_differences()
            self._adopt_what_passes_added()

    def rival_at(self, node: Node) -> Rival | None:
        return self._rivals.get(node.id)

    def identity_at(self, node: Node) -> Fragment | None:
        return self._identities.get(node.id)

    def nodes_in(self, fragment: Fragment) -> list[Node]:
        """What the pipeline made of a fragment, less its offloaded layers."""
        nodes = {node.id: node for number in fragment.nodes for node in self._heirs.get(number, ())}
        return [node for node in nodes.values() if node.region is None or not ops.is_layer(node)]

    def _by_node(self, entries: Iterable[tuple[Fragment, T]]) -> dict[int, T]:
        return {
            node.id: value
            for fragment, value in reversed(list(entries))
            for number in fragment.nodes
            for node in self._heirs.get(number, ())
        }

    def _spread_differences(self) -> None:
        """An importer may make several operators of one node. If one differs, the node does."""
        differing = {
            self._side[number].label: rival
            for number, rival in self._rivals.items()
            if rival.pair.status == "different"
        }
        for node in self._side.graph.nodes:
            if node.label in differing and not ops.is_layer(node):
                self._rivals[node.id] = differing[node.label]

    def _adopt_what_passes_added(self) -> None:
        """Such an operator belongs to the fragment above it. Layout transforms have own causes."""
        for node in self._side.graph.nodes:
            if node.origin is None and not node.names and ops.family(node) != "transpose":
                above = (self._rivals.get(producer) for producer in node.producers)
                if rival := next(filter(None, above), None):
                    self._rivals.setdefault(node.id, rival)


def _heirs(side: PlacedGraph) -> dict[int, list[Node]]:
    """For each imported node, what it became. A pass may have made several nodes of one."""
    imported = side.snapshot.imported
    named = group(imported.nodes if imported else (), lambda node: tuple(node.names))
    heirs: dict[int, list[Node]] = {}
    for node in side.graph.nodes:
        namesakes = [each.id for each in named.get(tuple(node.names), ()) if node.names]
        for origin in namesakes if node.origin is None else [node.origin]:
            heirs.setdefault(origin, []).append(node)
    return heirs
