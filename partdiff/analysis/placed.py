"""One snapshot, with what analysis keeps asking of it."""

from __future__ import annotations

import functools

from partdiff.analysis.align import Outline
from partdiff.analysis.figures import Figures, measure
from partdiff.snapshot import Graph, Node, RuleVerdict, Snapshot, ops
from partdiff.snapshot.joined_names import short_names

_CHEAP = {
    *("transpose", "reshape", "identity", "concatenate", "split", "strided_slice", "pad", "cast"),
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "batch_norm", "quantize"),
    *("relu", "clip", "leaky_relu", "sigmoid", "tanh"),
}


class PlacedGraph:
    """One side's graph: as partitioned or, if the pipeline failed, as imported."""

    def __init__(self, name: str, snapshot: Snapshot, label: str = "") -> None:
        self.name = name
        """"left" or "right"."""
        self.snapshot = snapshot
        self.label = label or snapshot.model.name
        self.ok = snapshot.status == "ok"
        self.graph = (snapshot.partitioned if self.ok else snapshot.imported) or Graph()
        self.outline = Outline(self.graph)

    def __getitem__(self, node: int) -> Node:
        return self.graph.nodes[node]

    @functools.cached_property
    def figures(self) -> Figures:
        return measure(self.snapshot, self.outline)

    @functools.cached_property
    def consumers(self) -> list[list[int]]:
        return self.graph.consumers()

    def host_copy(self, node: Node) -> Node | None:
        """While any copy of an operator is on the host, the host still computes it."""
        return next((copy for copy in self._copies(node) if copy.region is None), None)

    def offloaded(self, node: Node) -> bool:
        return self.host_copy(node) is None

    def regions(self, node: Node) -> set[int]:
        return {copy.region for copy in self._copies(node) if copy.region is not None}

    def supported(self, node: Node) -> bool:
        """Offloaded, or accepted by the backend and then dropped."""
        host = self.host_copy(node)
        return host is None or attempt_of(host, "accepted") is not None

    def origin(self, node: Node) -> Node | None:
        """The node of the imported graph that became this one."""
        imported = self.snapshot.imported
        return None if imported is None or node.origin is None else imported.nodes[node.origin]

    def short(self, name: str) -> str:
        """A name from the user's file as a report gives it."""
        return self._short_names.get(name, name)

    @functools.cached_property
    def _short_names(self) -> dict[str, str]:
        return short_names(self.snapshot.imported or self.graph)

    def names(self, nodes: list[Node]) -> list[str]:
        """What the user's file calls these nodes. A pass's own nodes have no such name."""
        named = [self.short(node.names[0]) for node in nodes if node.names]
        return list(dict.fromkeys(named or [self._describe(node) for node in nodes]))

    @functools.cached_property
    def at_edge(self) -> set[int]:
        """Operators that only move data, between the model's inputs or outputs and the rest."""
        outline = self.outline
        moves = list(filter(ops.only_moves_data, outline.nodes))
        first = {node.id for node in outline.inputs}
        for node in moves:
            if first.issuperset(outline.producers[node.id]):
                first.add(node.id)
        last: set[int] = set()
        for node in reversed(moves):
            if last.issuperset(outline.consumers[node.id]):
                last.add(node.id)
        return first | last

    @functools.cached_property
    def trivial_regions(self) -> set[int]:
        """Those that only move data, or do a few operations for each element."""
        worthwhile = {node.region for node in self.graph.nodes if ops.family(node) not in _CHEAP}
        return set(range(len(self.graph.regions))) - worthwhile

    def _copies(self, node: Node) -> list[Node]:
        return self.outline.copies.get(self.outline.original[node.id], [node])

    def _describe(self, node: Node) -> str:
        source = self.outline.source(node)
        return (
            f"{node.op} after {self.short(source.label)}" if source and source.names else node.label
        )


def built_without_backend(snapshot: Snapshot) -> bool:
    """Whether it is a compiled graph that calls nothing but TVM's own kernels."""
    graph = snapshot.partitioned
    return snapshot.model.format == "graph-json" and graph is not None and not graph.regions


def attempt_of(node: Node, outcome: str) -> RuleVerdict | None:
    """The first verdict on a node that has this outcome."""
    return next((attempt for attempt in node.attempts if attempt.outcome == outcome), None)
