"""Compares the kernels and lookup tables of two fragments in full.

A random input mixes thousands of weights into each result, and misses most rows of a table. So
the constants are compared element by element, and inputs are then aimed at those that differ.
"""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics import kinds, layouts, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs import coverage
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.weights import Weight, weights_of

Numbered = Dict[Port, Tuple[int, Array]]
"""For a tensor: the position of the input that it comes from, and its elements' numbers there."""

_MOST_SUSPECTS = 6
_MOST_ROWS = 64
_STRIPES = 16
_SAMPLE = 15
"""Of rows or columns, from which a median tells how a kernel was scaled."""


class Kernel(NamedTuple):
    """A layer's weights, with the elements of the fragment's input that each column reads."""

    matrix: Any
    """Outputs by input channels by window."""
    position: Optional[int]
    """Of the input. None if more than moves and elementwise operators lie between."""
    channels: Any
    """For each element of that input, in the left side's layout, its channel here, or -1."""


class Aim(NamedTuple):
    """An input that is zero but for some elements, each with its own size."""

    position: int
    sizes: Array


class KernelComparison:
    def __init__(self, left: Program, right: Program, pair: FragmentPair) -> None:
        self.aims: List[Aim] = []
        self.differing = 0
        """How many weights differ, beyond a scale for each output and each input channel."""
        indices = _numbered(left, right, pair)
        ours = _kernels(left, pair.left, indices[0], pair.left, left)
        theirs = _kernels(right, pair.right, indices[1], pair.left, left)
        if [each.matrix.shape for each in ours] == [each.matrix.shape for each in theirs]:
            for both in zip(ours, theirs):
                self._compare(*both)
        else:
            for kernel in ours + theirs:
                self._aim_at_every_channel(kernel)

    def _compare(self, ours: Kernel, theirs: Kernel) -> None:
        other = _in_order_of(ours, theirs)
        if np.array_equal(ours.matrix, other):
            return
        if ours.matrix.dtype.kind != "f":
            errors, scales = (ours.matrix != other).astype(np.float32), np.ones(1)
        else:
            errors, scales = _mismatch(ours.matrix, other)
        by_channel = errors.max(axis=(0, 2))
        if (errors > 0).mean() > 0.5:  # arranged in another way, or another layer altogether
            self._aim_at_every_channel(ours)
            return
        self.differing += int(np.count_nonzero(errors))
        for measure in (by_channel, np.abs(scales - 1) * (np.abs(scales - 1) > 1e-6)):
            for channel in np.argsort(-measure)[:_MOST_SUSPECTS]:
                if measure[channel]:
                    largest = max(_largest(ours.matrix[:, channel]), _largest(other[:, channel]))
                    self._aim(ours, np.where(np.arange(len(measure)) == channel, 1 / largest, 0))

    def _aim_at_every_channel(self, kernel: Kernel) -> None:
        """Sized so that small weights count as much as large ones."""
        largest = np.abs(kernel.matrix).max(axis=(0, 2), initial=0).astype(np.float64)
        sizes = 1 / np.where(largest > 0, largest, 1)
        numbers = np.arange(len(sizes))
        for stripe in range(min(len(sizes), _STRIPES)):
            self._aim(kernel, sizes * (numbers % _STRIPES == stripe))

    def _aim(self, kernel: Kernel, sizes: Array) -> None:
        if kernel.position is not None:
            self.aims.append(Aim(kernel.position, np.append(sizes, 0)[kernel.channels]))


def count_changed(left: Program, right: Program, pair: FragmentPair) -> int:
    """The elements that differ in biases, scales and tables which are otherwise the same."""

    sides = (left, pair.left), (right, pair.right)
    norms = [[n for n in spelling.nodes_of(*s) if ops.family(n) == "batch_norm"] for s in sides]

    def is_folded(program: Program, node: Node) -> bool:
        """Its offset then equals the other side's bias in the channels with a mean of 0 alone."""
        if ops.family(node) != "batch_norm" or all(norms):
            return False
        mean = program.constant(node.id, 3)
        return mean is not None and bool(mean.any())

    def constants(program: Program, fragment: Fragment) -> List[Any]:
        weights = [each for each in weights_of(program, fragment) if not each.is_kernel]
        arrays = [each.values for each in weights if not is_folded(program, each.node)]
        tables = [each.ravel() for each in _tables(program, fragment).values()]
        return arrays + [each for each in tables if each.dtype.kind != "f"]

    count, others = 0, constants(right, pair.right)
    for ours in constants(left, pair.left):
        alike = (each for each in others if each.size == ours.size and each.dtype == ours.dtype)
        fewest = min((_count_unequal(ours, each) for each in alike), default=0)
        count += fewest if fewest < ours.size / 2 else 0  # else it was folded, or rearranged
    return count


def _count_unequal(ours: Array, theirs: Array) -> int:
    at = np.flatnonzero(ours != theirs)
    if ours.dtype.kind != "f" or not at.size:
        return int(at.size)
    sizes, step = np.abs(ours[at]), 16 * float(np.finfo(ours.dtype).eps)
    # A bias into which a batch norm was folded is a difference of larger numbers.
    allowed = step * sizes + np.minimum(step * _largest(ours), 0.002 * sizes)
    with np.errstate(invalid="ignore"):
        return int(np.count_nonzero(np.abs(ours[at] - theirs[at]) > allowed))


def rows_to_visit(left: Program, right: Program, pair: FragmentPair) -> List[Dict[int, Set[int]]]:
    """For each side and each of its lookups in a constant table, the rows that may differ."""
    sides = [_tables(left, pair.left), _tables(right, pair.right)]
    shapes = [[table.shape for table in side.values()] for side in sides]
    if shapes[0] != shapes[1]:
        return [{node: set(range(len(table))) for node, table in side.items()} for side in sides]
    found: List[Dict[int, Set[int]]] = [{}, {}]
    for (ours, a), (theirs, b) in zip(sides[0].items(), sides[1].items()):
        changed = np.flatnonzero((a != b).any(axis=1))
        with np.errstate(all="ignore"):
            x, y = a[changed].astype(np.float64), b[changed].astype(np.float64)
            errors = np.where(x == y, 0, np.abs(x - y) / np.maximum(np.abs(x), np.abs(y)))
        by_row = np.nan_to_num(errors, nan=1).max(axis=1, initial=0)
        differing = changed[np.argsort(-by_row)].tolist()
        # A table that differs throughout was scaled or reordered, and any one row may be wrong.
        rows = differing if len(differing) > len(a) / 2 else differing[:_MOST_ROWS]
        found[0][ours] = found[1][theirs] = set(rows)
    return found


def _tables(program: Program, fragment: Fragment) -> Dict[int, Any]:
    """By node, with the rows first."""
    found = {}
    for node in spelling.nodes_of(program, fragment):
        table = program.constant(node.id, 0) if coverage.is_lookup(program, node) else None
        if table is not None:
            axis = node.attrs.get("axis")
            moved = table if axis is None else np.moveaxis(table, axis, 0)
            found[node.id] = moved.reshape(coverage.table_rows(node), -1)
    return found


def _numbered(left: Program, right: Program, pair: FragmentPair) -> List[Numbered]:
    """For each side's inputs: the input's position, and a number from 1 for each element."""
    sides: List[Numbered] = [{}, {}]
    for at, (ours, theirs) in enumerate(zip(pair.left.inputs, pair.right.inputs)):
        kind = left.type(ours)
        numbers = np.arange(1, kind.elements + 1, dtype=np.float64).reshape(layouts.shape_of(kind))
        moved = layouts.to_right(numbers, pair.input_axes[at], layouts.shape_of(right.type(theirs)))
        sides[0][ours], sides[1][theirs] = (at, numbers), (at, moved)
    return sides


def _kernels(
    program: Program,
    fragment: Fragment,
    numbered: Numbered,
    origin: Fragment,
    left: Program,
) -> List[Kernel]:
    weights = {each.node.id: each for each in weights_of(program, fragment) if each.is_kernel}
    kernels = []
    for node in spelling.nodes_of(program, fragment):
        reads = program.reads(node)
        source = numbered.get(reads[0]) if len(set(reads)) == 1 else None
        if node.id in weights:
            matrix = _matrix(weights[node.id])
            if source is None or weights[node.id].position != 1:
                kernels.append(Kernel(matrix, None, None))
            else:
                shape = layouts.shape_of(left.type(origin.inputs[source[0]]))
                channels = _channels(node, source[1], matrix.shape[1], shape)
                kernels.append(Kernel(matrix, source[0], channels))
        elif source is not None and (moved := _moved(node, source[1])) is not None:
            numbered[Port(node.id)] = source[0], moved
    return kernels


def _moved(node: Node, numbers: Array) -> Optional[Any]:
    """Where the elements go, for the operators that are common before a layer."""
    shape = layouts.shape_of(node.type)
    if ops.meaning(node) == "layout_transform":
        source, target = node.attrs["src_layout"], node.attrs["dst_layout"]
        return numbers.transpose([*map(source.index, target)]) if target.isalpha() else None
    if ops.family(node) == "transpose":
        return numbers.transpose(node.attrs.get("axes"))
    if ops.only_moves_data(node) and numbers.size == node.type.elements:
        return numbers.reshape(shape)
    if ops.family(node) == "pad" and all(np.greater_equal(shape, numbers.shape)):
        # Only the channel of each element matters, so any widths with the right sum will do.
        return np.pad(numbers, [(0, new - old) for new, old in zip(shape, numbers.shape)])
    return numbers if kinds.is_pointwise(node) and shape == numbers.shape else None


def _matrix(weight: Weight) -> Any:
    array = weight.array
    if ops.family(weight.node) == "matmul" and array.ndim > 2:
        inputs_last = ops.kernel_output_axis(weight.node) == array.ndim - 2
        array = array if inputs_last else array.swapaxes(-1, -2)
        return array.reshape(-1, array.shape[-1], 1)
    array = array.transpose(weight.order)
    return array.reshape(*array.shape[:2], -1)


def _channels(layer: Node, numbers: Array, count: int, shape: Tuple[int, ...]) -> Any:
    axis = ops.channel_axis(layer, numbers.ndim)
    along_axis = [-1 if each == axis else 1 for each in range(numbers.ndim)]
    # Each group of a convolution reads its own channels through the same columns.
    own = np.broadcast_to(
        (np.arange(numbers.shape[axis]) % count).reshape(along_axis), numbers.shape
    )
    channels = np.full(int(np.prod(shape)) + 1, -1)
    channels[numbers.astype(np.int64).ravel()] = own.ravel()
    return channels[1:].reshape(shape)


def _in_order_of(ours: Kernel, theirs: Kernel) -> Any:
    """The other kernel with its columns reordered, as after flattening another layout."""
    if ours.position is None or ours.position != theirs.position:
        return theirs.matrix
    read = (ours.channels >= 0) & (theirs.channels >= 0)
    order = np.arange(ours.matrix.shape[1])
    order[ours.channels[read]] = theirs.channels[read]
    return theirs.matrix if (np.diff(order) == 1).all() else theirs.matrix[:, order]


def _mismatch(ours: Array, theirs: Array) -> Tuple[Any, Any]:
    """Each weight's relative error where that is more than rounding, and each channel's scale.

    Folding a batch norm scales each output, and folding a normalisation scales each channel.
    """
    halves = np.float16 in (ours.dtype, theirs.dtype)
    ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
    with np.errstate(all="ignore"):
        ratios = theirs / ours
        ratios[~np.isfinite(ratios) | (ratios == 0)] = np.nan
        rows = _median(ratios.reshape(len(ratios), -1))[:, None, None]
        scales = _median((ratios / rows).swapaxes(0, 1).reshape(ratios.shape[1], -1))
        expected = ours * rows * scales[None, :, None]
        gaps = np.abs(theirs - expected)
        sizes = np.maximum(np.abs(theirs), np.abs(expected))
        allowed = sizes * 2e-3 + 2.0**-24 if halves else sizes * 2e-6 + 1e-37
        return np.where(gaps > allowed, gaps / sizes, 0), scales


def _median(rows: Array) -> Any:
    """Of a few numbers of each row, without NaN. 1 for a row that has none."""
    sample = np.sort(rows[:, :: max(rows.shape[1] // _SAMPLE, 1)], axis=1)
    counts = np.count_nonzero(~np.isnan(sample), axis=1)
    return np.where(counts > 0, sample[np.arange(len(sample)), np.maximum(counts - 1, 0) // 2], 1)


def _largest(array: Array) -> float:
    return max(float(array.max(initial=0)), -float(array.min(initial=0))) or 1.0
