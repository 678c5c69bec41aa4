"""Cuts two files into corresponding parts that their runtimes can run alone.

The sweep found the tensors that are the same in both imports. Some of those are tensors of both
files too. A span is what lies between such a tensor and the nearest ones above it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Dict, Iterator, List, Optional, Sequence, Set, Tuple

from partdiff.snapshot import ops
from partdiff.snapshot.fragments import FragmentPair, Port
from partdiff.worker.numerics import layouts, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.imports.points import Point
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.runtimes.client import Runtime
from partdiff.worker.numerics.runtimes.messages import Wanted

_MOST_WIDENINGS = 3
_MOST_LAYERS = 3


@dataclass
class FileSide:
    program: Program
    runtime: Runtime
    tensors: Dict[Port, str]
    """The file's own name for those tensors of the import that it has."""

    def output_position(self, port: Port) -> int:
        outputs = self.program.graph.outputs
        return next(
            at
            for at, each in enumerate(outputs)
            if (each.node, each.index) == (port.node, port.index)
        )


@dataclass
class Span:
    pair: FragmentPair
    wanted: Tuple[Wanted, Wanted]
    """Its result in each file."""
    digests: Optional[Tuple[str, str]]
    """None if it cannot be run alone, or is too long for its errors to be bounded."""

    @property
    def is_identical(self) -> bool:
        """Whether both files have the very same operators and constants here."""
        is_relaid = bool(self.pair.output_axes) or any(self.pair.input_axes)
        return self.digests is not None and self.digests[0] == self.digests[1] and not is_relaid

    def holds(self, pair: FragmentPair) -> bool:
        """Whether the operators of `pair` lie within it."""
        own = self.pair
        if not pair.left.nodes and not pair.right.nodes:
            return (pair.left.output, pair.right.output) == (own.left.output, own.right.output)
        return own.contains(pair)


def spans(sweep: Sweep, sides: Sequence[FileSide], plain_only: bool = False) -> Iterator[Span]:
    """In the graphs' order. With `plain_only`, none ends where one side is reshaped."""
    points = sweep.points
    inputs = {points.known[ends.left, ends.right] for ends in sweep.landmarks.inputs}
    opened = set(points.known.values()) - inputs
    for point in points.known.values():
        in_files = point.left in sides[0].tensors and point.right in sides[1].tensors
        if point in opened and in_files and _fits(sweep, point, plain_only):
            wanted = sides[0].tensors[point.left], sides[1].tensors[point.right]
            twins = _twins(sweep, point, opened) - inputs
            yield _span(sweep, sides, point, wanted, opened | twins, inputs)
            opened.remove(point)
    for ends in sweep.landmarks.outputs:
        point = points.known[ends.left, ends.right]
        positions = sides[0].output_position(ends.left), sides[1].output_position(ends.right)
        # Another point at the same tensor of one side would cut that side short.
        others = {p for p in points.at(point.left, point.right) if p is not point} - inputs
        yield _span(sweep, sides, point, positions, opened | others, inputs)


def runner(side: FileSide, wanted: Wanted, given: Dict[Port, Array]) -> Any:
    return side.runtime.run({side.tensors[port]: array for port, array in given.items()}, wanted)


def _twins(sweep: Sweep, point: Point, opened: Set[Point]) -> Set[Point]:
    """The other points at its tensors, if they would cut one side short and not the other.

    That happens where a file computes one tensor twice. The sides would get unrelated inputs.
    """
    pair = sweep.points.cut(point.left, point.right, opened)
    is_cut_short = len(pair.left.inputs) > 1 and not (pair.left.nodes and pair.right.nodes)
    return set(sweep.points.at(point.left, point.right)) if is_cut_short else set()


def _fits(sweep: Sweep, point: Point, plain_only: bool) -> bool:
    ours, theirs = sweep.left.type(point.left), sweep.right.type(point.right)
    if point.axes is None:
        return False
    shapes = layouts.shape_of(ours), layouts.shape_of(theirs)
    return not plain_only or layouts.is_plain(shapes[0], point.axes, shapes[1])


def _span(
    sweep: Sweep,
    sides: Sequence[FileSide],
    point: Point,
    wanted: Tuple[Wanted, Wanted],
    opened: Set[Point],
    inputs: Set[Point],
) -> Span:
    points = sweep.points
    pair = points.cut(point.left, point.right, opened)
    # What is equal only after its producers must be run with them.
    context = {each for inner in points.within(pair) for each in inner.context}
    for _ in range(_MOST_WIDENINGS + 1):
        if context:
            pair = points.cut(point.left, point.right, opened | context)
        pair = replace(pair, output_axes=point.axes or ())
        fragments = pair.left, pair.right
        are_in_files = all(p in s.tensors for s, f in zip(sides, fragments) for p in f.inputs)
        if pair.reason or point.axes is None or not are_in_files:
            break
        excerpts = [
            side.runtime.excerpt([side.tensors[port] for port in fragment.inputs], end)
            for side, fragment, end in zip(sides, fragments, wanted)
        ]
        if all(each.is_closed for each in excerpts):
            digests = excerpts[0].digest, excerpts[1].digest
            is_short = digests[0] == digests[1] or _count_layers(sweep.left, pair) <= _MOST_LAYERS
            return Span(pair, wanted, digests if is_short else None)
        # The file reads something there that the import does not, so start further up.
        context |= set(points.above(pair)) - inputs
    return Span(pair, wanted, None)


def _count_layers(left: Program, pair: FragmentPair) -> int:
    """By the file's nodes, since an importer makes many layers of one recurrent node."""
    layers: List[str] = [n.label for n in spelling.nodes_of(left, pair.left) if ops.is_layer(n)]
    return len(set(layers))
