"""Lets a backend take operators that it would refuse, to see what refusing them costs."""

from __future__ import annotations

from typing import Dict, Hashable, Iterable, Sequence, Set

from partdiff.snapshot import Graph


class Assumptions:
    """Calls are numbered as the backend first meets them, which no assumption can change."""

    def __init__(self) -> None:
        self.numbers: Set[int] = set()
        """The calls to take, by `Node.judged_as` of a run with the same settings."""
        self._met: Dict[Hashable, int] = {}

    def meet(self, keys: Iterable[Hashable]) -> None:
        self._met = self._met or {key: n for n, key in enumerate(dict.fromkeys(keys))}

    def cover(self, key: Hashable) -> bool:
        return self._met.get(key) in self.numbers

    def mark(self, graph: Graph, keys: Sequence[Hashable]) -> None:
        for node, key in zip(graph.nodes, keys):
            node.judged_as = self._met.get(key)
