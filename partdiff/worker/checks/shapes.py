"""A pattern as a plain tree of operators, and whether a graph holds something like it."""

from __future__ import annotations

from typing import Callable, List, NamedTuple, Optional, Sequence, Tuple

from partdiff.snapshot import Node, ops

ANY = "*"
CONSTANT = "constant"
MOST_VARIANTS = 64
_MOST_BETWEEN = 3


class Shape(NamedTuple):
    """One variant of a pattern: an operator over operands, or ANY, or CONSTANT."""

    op: str
    operands: Optional[Tuple[Shape, ...]] = None
    """None accepts any operands."""


Path = Tuple[Shape, ...]


def alike(one: str, other: str) -> bool:
    """Two spellings of one operator. An integer operator is no spelling of a float one."""
    quantised = one.startswith("qnn."), other.startswith("qnn.")
    return ops.family_of(one) == ops.family_of(other) and quantised[0] == quantised[1]


class Surroundings:
    """Whether a pattern's operators are all there, if under other names or with others between."""

    def __init__(self, nodes: Sequence[Node], consumers: Sequence[Sequence[int]]) -> None:
        self._nodes, self._consumers = nodes, consumers

    def is_there(self, path: Path, node: Node) -> bool:
        level = [node] if self._holds(path[-1], node) else []
        for shape in reversed(path[:-1]):
            readers = [reader for below in level for reader in self._consumers[below.id]]
            reached = self._past(readers, lambda each: self._consumers[each.id])
            level = [reader for reader in reached if self._holds(shape, reader)]
        return bool(level)

    def _holds(self, shape: Shape, node: Node) -> bool:
        if not alike(shape.op, node.op):
            return False
        return all(
            any(
                self._holds(operand, above) for above in self._past(node.producers, _first_producer)
            )
            for operand in shape.operands or ()
            if operand.op not in (ANY, CONSTANT)
        )

    def _past(self, start: Sequence[int], onward: Callable[[Node], Sequence[int]]) -> List[Node]:
        """These nodes, and those behind a few moves of data and at most one light operator."""
        reached, level = {}, dict.fromkeys(start, 0)
        for _ in range(_MOST_BETWEEN + 1):
            reached.update(level)
            nodes = [(self._nodes[number], passed) for number, passed in level.items()]
            level = {
                following: passed + (not ops.only_moves_data(node))
                for node, passed in nodes
                if ops.only_moves_data(node) or not (passed or ops.is_layer(node))
                for following in onward(node)
            }
        return [self._nodes[number] for number in reached]


def _first_producer(node: Node) -> List[int]:
    return node.producers[:1]
