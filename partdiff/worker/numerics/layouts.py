"""The ways in which one tensor may lie differently in two graphs.

Only the channel axis may move, between the second place and the last. So a swap of height and
width never passes for another layout.
"""

from __future__ import annotations

import math
from typing import Any, List, Optional, Sequence, Tuple

import numpy as np

from partdiff.snapshot import Tensor, ops
from partdiff.snapshot.fragments import Port
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program

Axes = Tuple[int, ...]
Shape = Sequence[int]


def shape_of(kind: Tensor) -> Tuple[int, ...]:
    return tuple(1 if size is None else size for size in kind.shape)


def may_stand_for(first: str, second: str, half: bool) -> bool:
    """Whether tensors of these two types can hold the same values. Indices have either width."""
    both = {first, second}
    return len(both) == 1 or both == {"int32", "int64"} or (half and both == {"float16", "float32"})


def to_right(array: Array, axes: Axes, shape: Shape) -> Any:
    return (array.transpose(axes) if axes else array).reshape(shape)


def to_left(array: Array, axes: Axes, shape: Shape) -> Any:
    if not axes:
        return array.reshape(shape)
    return array.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))


def is_plain(left: Shape, axes: Axes, right: Shape) -> bool:
    """Whether the transposition alone gives the right shape."""
    moved = [left[axis] for axis in axes] if axes else list(left)
    return moved == list(right) and len(axes) != 2


def possible(left: Shape, right: Shape) -> List[Axes]:
    """Those that need no reshape, if there are any."""
    if math.prod(left) != math.prod(right):
        return []
    rank = len(left)
    moves = [(0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))] if rank > 2 else []
    every: List[Axes] = [(), *dict.fromkeys(moves), *([(1, 0)] if rank == 2 < len(right) else [])]
    return [axes for axes in every if is_plain(left, axes, right)] or every


def expected(left: Program, ours: Port, right: Program, theirs: Port) -> Optional[Axes]:
    """Where no run can show it: by the shapes, and then by the layouts of the layers nearby."""
    fitting = possible(shape_of(left.type(ours)), shape_of(right.type(theirs)))
    source, target = _layout(left, ours), _layout(right, theirs)
    if source != target and sorted(source) == sorted(target):
        named = tuple(map(source.index, target))
        if named in fitting:
            return named
    return fitting[0] if fitting else None


def _layout(program: Program, port: Port) -> str:
    """That of the nearest operator which has one, unless a move lies between."""
    rank = len(program.type(port).shape)
    seen = list(dict.fromkeys([port.node, *(node.id for node in program.readers(port))]))
    for node in (program.graph.nodes[each] for each in seen):
        if len(node.layout) == rank:
            return node.layout
        if len(node.type.shape) == rank and ops.family(node) not in ("transpose", "reshape"):
            near = [
                *(p.node for p in program.reads(node)),
                *(n.id for n in program.readers(Port(node.id))),
            ]
            seen += [each for each in near if each not in seen]
    return ""
