"""Lends the left fragment's weights to the right one, so that retraining is no difference."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.worker.numerics import spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program


class Weight(NamedTuple):
    node: Node
    position: int
    array: Array

    @property
    def is_kernel(self) -> bool:
        return ops.is_layer(self.node) and self.position < 2 <= self.array.ndim

    @property
    def order(self) -> List[int]:
        """The axes of a kernel: outputs, inputs, and then the window."""
        rank, layout = self.array.ndim, str(self.node.attrs.get("kernel_layout") or "")
        if not self.is_kernel:
            return list(range(rank))
        first = [ops.kernel_output_axis(self.node) or 0]
        if len(layout) == rank and "I" in layout:
            first.append(layout.index("I"))
        return first + [axis for axis in range(rank) if axis not in first]

    @property
    def values(self) -> Any:
        return self.array.transpose(self.order).ravel()

    @property
    def role(self) -> Any:
        family = "kernel" if self.is_kernel else ops.family(self.node)
        position = self.position if len(self.node.inputs) > 2 and not self.is_kernel else None
        return family, position, self.array.size, self.array.dtype


def weights_of(program: Program, fragment: Fragment) -> List[Weight]:
    return [
        Weight(node, position, array)
        for node in spelling.nodes_of(program, fragment)
        for position, array in enumerate(spelling.constants(program, node))
        if array is not None and spelling.is_weight(node, array)
    ]


class Loan:
    def __init__(self, left: Program, right: Program, pair: FragmentPair) -> None:
        self.ours, self.theirs = weights_of(left, pair.left), weights_of(right, pair.right)
        self.arrays: Dict[Tuple[int, int], Any] = {}
        """For `Program.with_constants` of the right side, where its own differ."""
        free = list(self.ours)
        lent = 0
        for weight in self.theirs:
            at = next((at for at, each in enumerate(free) if each.role == weight.role), None)
            if at is None:
                continue
            values, order = free.pop(at).values, weight.order
            lent += 1
            if not np.array_equal(values, weight.values):
                shaped = values.reshape([weight.array.shape[axis] for axis in order])
                self.arrays[weight.node.id, weight.position] = shaped.transpose(np.argsort(order))
        self.is_complete = lent == len(self.ours) == len(self.theirs)

    @property
    def is_needless(self) -> bool:
        """Whether one side has no weight that the other lacks, in whichever operator."""
        return any(
            all(any(np.array_equal(a.values, b.values) for b in others) for a in some)
            for some, others in ((self.ours, self.theirs), (self.theirs, self.ours))
        )
