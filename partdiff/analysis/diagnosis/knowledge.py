"""What experiments have shown about one side. Without any, causes claim less."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from partdiff.analysis.align.buckets import group
from partdiff.analysis.placed import PlacedGraph
from partdiff.snapshot import Node, Step, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair

T = TypeVar("T")


@dataclass(frozen=True)
class Counterpart:
    """A fragment of this side's imported graph, and the one that stands in its place."""

    ours: Fragment
    theirs: Fragment
    pair: FragmentPair
    replacement: Step | None = None


@dataclass(frozen=True)
class Knowledge:
    counterparts: Sequence[Counterpart] = ()
    identities: Mapping[Fragment, Step] = field(default_factory=dict)
    """The fragments that change nothing, each with the step that drops it."""
    masked: frozenset[int] = frozenset()
    """Operators that stay in the way once the others are assumed away, by `Node.judged_as`."""
    refuted: frozenset[tuple[str, int]] = frozenset()
    """Each code that does not explain a node of the partitioned graph."""
    missing: tuple[str, ...] = ()
    """The experiments that would have added to the fragments above, but gave no result."""


class FragmentPlaces:
    """Finds the fragments of the imported graph again in the partitioned one."""

    def __init__(self, side: PlacedGraph, known: Knowledge) -> None:
        self._side = side
        self._heirs = _heirs(side) if known.counterparts or known.identities else {}
        self._identities = self._by_node((each, each) for each in known.identities)
        smallest_first = sorted(
            known.counterparts, key=lambda counterpart: len(counterpart.ours.nodes)
        )
        self._counterparts = self._by_node(
            (counterpart.ours, counterpart) for counterpart in smallest_first
        )
        if self._counterparts:
            self._spread_differences()
            self._adopt_what_passes_added()

    def counterpart_at(self, node: Node) -> Counterpart | None:
        return self._counterparts.get(node.id)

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
            self._side[number].label: counterpart
            for number, counterpart in self._counterparts.items()
            if counterpart.pair.status == "different"
        }
        for node in self._side.graph.nodes:
            if node.label in differing and not ops.is_layer(node):
                self._counterparts[node.id] = differing[node.label]

    def _adopt_what_passes_added(self) -> None:
        """Such an operator belongs to the fragment above it. Layout transforms have own causes."""
        for node in self._side.graph.nodes:
            if node.origin is None and not node.names and ops.family(node) != "transpose":
                above = (self._counterparts.get(producer) for producer in node.producers)
                if counterpart := next(filter(None, above), None):
                    self._counterparts.setdefault(node.id, counterpart)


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
