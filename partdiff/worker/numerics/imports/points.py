"""The tensors that are known, or taken, to be the same in two graphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import AbstractSet, Any, Callable, Dict, Iterator, List, Optional, Tuple

import numpy as np

from partdiff.snapshot import INPUT, Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics import layouts, spelling
from partdiff.worker.numerics.layouts import Axes
from partdiff.worker.numerics.program import Program


@dataclass(eq=False)
class Point:
    left: Port
    right: Port
    axes: Optional[Axes]
    """None if the two have different sizes."""
    proven: bool = False
    """It follows from the points above it. An input does not, nor what comes after a difference."""
    own_weights: bool = True
    context: AbstractSet[Point] = frozenset()
    """The points above it whose producers had to be run too, for it to be equal."""


def cone(program: Program, end: Port, stops: Callable[[Port], bool]) -> Fragment:
    inputs: Dict[Port, None] = {}
    nodes, pending = set(), [end]
    while pending:
        port = pending.pop()
        node = program.graph.nodes[port.node]
        if stops(port) or node.op == INPUT:
            inputs[port] = None
        elif node.id not in nodes:
            nodes.add(node.id)
            pending += reversed(program.reads(node))
    return Fragment(tuple(inputs), end, tuple(sorted(nodes)))


class Points:
    def __init__(
        self, left: Program, right: Program, free: Callable[[Node], bool], half: bool = False
    ) -> None:
        """`free` says whether a left operator's weights may differ from its twin's.

        With `half`, a float16 tensor may stand for a float32 one.
        """
        self.left, self.right, self._free, self._half = left, right, free, half
        self.known: Dict[Tuple[Port, Port], Point] = {}
        self._at: Tuple[Dict[Port, List[Point]], ...] = {}, {}

    def add(self, point: Point) -> None:
        """With all that follows from it, where both sides go on in the very same way."""
        pending = [point]
        while pending:
            point = pending.pop()
            if self.known.setdefault((point.left, point.right), point) is point:
                self._at[0].setdefault(point.left, []).append(point)
                self._at[1].setdefault(point.right, []).append(point)
                for ours in self.left.readers(point.left):
                    for theirs in self.right.readers(point.right):
                        pending += self._twins(ours, theirs)

    def cut(
        self, ours: Port, theirs: Port, opened: AbstractSet[Point] = frozenset()
    ) -> FragmentPair:
        """The fragments that lead to two tensors from the nearest points that are not `opened`.

        It has a `reason` if they cannot be run. One may leave an input of the other unused.
        """

        def usable(side: int, port: Port) -> List[Point]:
            return [point for point in self._at[side].get(port, ()) if point not in opened]

        left = cone(self.left, ours, lambda port: bool(usable(0, port)))
        right = cone(self.right, theirs, lambda port: bool(usable(1, port)))
        chosen: List[Point] = []
        reason = ""
        for side, port in [*((0, p) for p in left.inputs), *((1, p) for p in right.inputs)]:
            choices = usable(side, port)
            shared = [p for p in choices if p.left in left.inputs and p.right in right.inputs]
            if not choices:
                reason = "one of them reads an input that the other model lacks"
            elif not any((point.left, point.right)[side] == port for point in chosen):
                chosen.append((shared or choices)[0])
        return FragmentPair(
            Fragment(tuple(point.left for point in chosen), ours, left.nodes),
            Fragment(tuple(point.right for point in chosen), theirs, right.nodes),
            reason=next(filter(None, map(self._obstacle, chosen)), reason),
            input_axes=tuple(point.axes or () for point in chosen),
        )

    def above(self, pair: FragmentPair) -> List[Point]:
        return [self.known[ports] for ports in zip(pair.left.inputs, pair.right.inputs)]

    def at(self, ours: Port, theirs: Port) -> List[Point]:
        """Those at either tensor."""
        return self._at[0].get(ours, []) + self._at[1].get(theirs, [])

    def within(self, pair: FragmentPair) -> List[Point]:
        """Those at a result of one of its operators."""
        sides = zip(self._at, (pair.left, pair.right))
        return [p for at, part in sides for node in part.nodes for p in at.get(Port(node), ())]

    def wider(self, ours: Port, theirs: Port) -> Iterator[AbstractSet[Point]]:
        """Ever more points to open, since a fragment may rely on what produced its input."""
        opened: AbstractSet[Point] = frozenset()
        for count in (1, None, None, None):
            pair = self.cut(ours, theirs, opened)
            latest = sorted(self.above(pair), key=lambda point: -point.left.node)
            ends = [point for point in latest if point.proven][:count]
            near = {p for end in ends for p in self._at[0][end.left] + self._at[1][end.right]}
            if not ends:
                return
            opened = opened | {point for point in near if point.proven}
            yield opened

    def _obstacle(self, point: Point) -> str:
        ours, theirs = self.left.type(point.left), self.right.type(point.right)
        if not ours.dtype or None in (*ours.shape[1:], *theirs.shape[1:]):
            return "the shape of an input depends on the data"
        if point.axes is None or not layouts.may_stand_for(ours.dtype, theirs.dtype, self._half):
            return f"the inputs are {ours} and {theirs}"
        return ""

    def _twins(self, ours: Node, theirs: Node) -> List[Point]:
        if (ours.op, ours.attrs, len(ours.inputs)) != (theirs.op, theirs.attrs, len(theirs.inputs)):
            return []
        ports = list(zip(self.left.reads(ours), self.right.reads(theirs)))
        # Seeded numbers would be no shape, and a Graph does not show what control flow computes.
        if ops.bare(ours.op) in ("shape_of", "control_flow", "call_extern"):
            return []
        if not all(each in self.known for each in ports):
            return []
        points = [self.known[each] for each in ports]
        axes = points[0].axes
        if any(point.axes != axes for point in points):
            return []
        same = [o.type for o in ours.inputs] == [o.type for o in theirs.inputs] and not axes
        anywhere = spelling.is_elementwise(ours) and spelling.is_elementwise(theirs)
        if not (same or anywhere or axes is None):
            return []
        own = all(point.own_weights for point in points if ops.family(ours) == "add")
        for a, b in zip(
            spelling.constants(self.left, ours), spelling.constants(self.right, theirs)
        ):
            if a is None or b is None:
                if a is not b:
                    return []
            elif (
                a.shape != b.shape
                or a.dtype != b.dtype
                or (a.size > 1 and not same and axes is not None)
            ):
                return []
            elif not np.array_equal(a, b):
                learnt = spelling.is_weight(ours, a) or spelling.is_weight(theirs, b)
                if not (learnt and self._free(ours)):
                    return []
                own = False
        if self.left.hidden(ours) != self.right.hidden(theirs):
            return []
        return [
            Point(Port(ours.id, at), Port(theirs.id, at), _fitting(axes, *kinds), True, own)
            for at, kinds in enumerate(zip(ours.outputs, theirs.outputs))
        ]


def _fitting(axes: Optional[Axes], *kinds: Any) -> Optional[Axes]:
    fitting = layouts.possible(*map(layouts.shape_of, kinds))
    return axes if axes in fitting else next(iter(fitting), None)
