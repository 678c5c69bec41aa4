"""The elementwise start of a fragment as a function of one number, and where that function turns.

Such a function can be tried on every magnitude, and each of its thresholds can be found by
bisection, however it is hidden: `x * 0.1 + 3 > 7.5` turns at 45.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Dict, List, Optional, Set, Tuple

import numpy as np

from partdiff.snapshot import Node, Tensor, ops
from partdiff.snapshot.fragments import Fragment, Port
from partdiff.worker.numerics import kinds, layouts, numpy_kernels, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels.table import along
from partdiff.worker.numerics.pairs import coverage
from partdiff.worker.numerics.program import NotRunnableError, Program

_MOST_CHANNELS = 1 << 14
_MOST_TURNS = 4
"""Of one function of the input."""


class Pointwise:
    """Operators are followed from `port` for as long as each treats every element by itself.

    Constants may differ by channel, so values are arrays of any length by `channels`. The
    fragment's other inputs are taken as 1.
    """

    def __init__(self, program: Program, fragment: Fragment, port: Port) -> None:
        self._program, self._fragment, self.port = program, fragment, port
        self.shape = layouts.shape_of(program.type(port))
        self.dtype = np.dtype(program.type(port).dtype)
        self.channel_shape: Tuple[int, ...] = (1,) * len(self.shape)
        """The shape to which the constants broadcast."""
        self.nodes: List[Node] = []
        self.own: Set[int] = set()
        """The nodes that depend on `port` and on no other input."""
        self._follow()

    @property
    def channels(self) -> int:
        return int(np.prod(self.channel_shape))

    @property
    def is_whole(self) -> bool:
        return len(self.nodes) == len(self._fragment.nodes)

    @property
    def _computing(self) -> List[Node]:
        """Without the moves, whose constants are sizes."""
        return [node for node in self.nodes if not ops.only_moves_data(node)]

    def run(self, values: Array) -> Dict[Port, Array]:
        """Every tensor that the nodes make of `values`, which has one column for each channel."""
        found = {
            port: np.ones(values.shape, self._program.type(port).dtype)
            for port in self._fragment.inputs
        }
        found[self.port] = values
        for node in self.nodes:
            if ops.only_moves_data(node):
                found[Port(node.id)] = found[self._program.reads(node)[0]]
                continue
            operands = self._operands(node, found)
            flat = _for_columns(node)
            results = numpy_kernels.run(flat, operands) or self._program.evaluate(flat, operands)
            found[Port(node.id)] = np.broadcast_to(results[0], values.shape)
        return found

    @functools.cached_property
    def turning_points(self) -> Optional[Any]:
        """The values at and beside each threshold, and each zero of an intermediate result.

        None if they cannot be computed.
        """
        grid = _grid(self.dtype)
        columns = np.repeat(grid[:, None], self.channels, axis=1)
        try:
            brackets = self._brackets(grid, self._signs(columns))
            return self._bisected(*brackets) if brackets[0] else columns[:0]
        except NotRunnableError:
            return None

    def _follow(self) -> None:
        program = self._program
        # The reshapes and transposes behind each tensor. Operands with others hold other elements.
        moves: Dict[Port, Tuple[int, ...]] = dict.fromkeys(self._fragment.inputs, ())
        own = {self.port}
        for node in spelling.nodes_of(program, self._fragment):
            reads = program.reads(node)
            if not all(port in moves for port in reads):
                continue
            behind = {moves[port] for port in reads if port in own} or {moves[reads[0]]}
            history = behind.pop()
            if behind:
                continue
            if ops.only_moves_data(node) and len(reads) == 1:
                history += (node.id,)
            elif not kinds.is_pointwise(node) or not self._takes_constants(node, bool(history)):
                continue
            moves[Port(node.id)] = history
            self.nodes.append(node)
            if own.issuperset(reads):
                own.add(Port(node.id))
                self.own.add(node.id)

    def _takes_constants(self, node: Node, is_moved: bool) -> bool:
        """Widen `channel_shape` for the node's constants, if they line up with the input."""
        if ops.meaning(node) in kinds.INTEGER_DIVISIONS and "int" in node.type.dtype:
            divisor = self._program.constant(node.id, 1)
            if divisor is None or not divisor.all():
                return False
        shape = self.channel_shape
        for array in spelling.constants(self._program, node):
            if array is not None and not spelling.is_uniform(array):
                if is_moved or layouts.shape_of(node.type) != self.shape:
                    return False
                shape = np.broadcast(np.empty(shape, bool), self._aligned(node, array)).shape
        if np.prod(shape) > _MOST_CHANNELS:
            return False
        self.channel_shape = shape
        return True

    def _aligned(self, node: Node, array: Array) -> Any:
        per_channel = ops.meaning(node) in kinds.PER_CHANNEL
        return along(array, node.attrs["axis"], len(self.shape)) if per_channel else array

    @functools.cached_property
    def _constants(self) -> Dict[Tuple[int, int], Any]:
        """Each as a scalar, or with one value for each channel."""
        found = {}
        for node in self._computing:
            for position, array in enumerate(spelling.constants(self._program, node)):
                if array is None:
                    continue
                if spelling.is_uniform(array):
                    array = np.asarray(array.flat[0] if array.size else 0)
                else:
                    array = np.broadcast_to(self._aligned(node, array), self.channel_shape).ravel()
                found[node.id, position] = array
        return found

    def _operands(self, node: Node, found: Dict[Port, Array]) -> List[Any]:
        return [
            self._constants[node.id, at]
            if (node.id, at) in self._constants
            else found[Port(operand.node or 0, operand.index)]
            for at, operand in enumerate(node.inputs)
        ]

    def _signs(self, values: Array) -> List[Any]:
        """The sign of each function whose zeros matter."""
        found, signs = self.run(values), []
        for node in self._computing:
            operands = self._operands(node, found)
            for branch in coverage.branches(self._program, node):
                signs.append(np.sign(np.broadcast_to(branch.gap(operands), values.shape)))
            if ops.family(node) in ("add", "subtract", "batch_norm"):
                signs.append(np.sign(found[Port(node.id)].astype(np.float64)))
        return [np.nan_to_num(each, nan=2) for each in signs]

    def _brackets(self, grid: Array, signs: List[Any]) -> Tuple[List[int], Any, Any]:
        """Neighbours on the grid between which a function changes its sign, for each channel."""
        functions, lows, highs = [], [], []
        for number, sign in enumerate(signs):
            changes = np.cumsum(sign[1:] != sign[:-1], axis=0)
            for turn in range(1, min(int(changes.max(initial=0)), _MOST_TURNS) + 1):
                at = np.argmax(changes >= np.minimum(turn, changes[-1]), axis=0)
                functions.append(number)
                lows.append(grid[at])
                highs.append(grid[at + 1])
        return functions, np.array(lows), np.array(highs)

    def _bisected(self, functions: List[int], low: Array, high: Array) -> Any:
        def sign_at(values: Array) -> Any:
            signs = self._signs(values)
            return np.array([signs[function][row] for row, function in enumerate(functions)])

        before = sign_at(low)
        is_float = self.dtype.kind == "f"
        # Nothing lies between False and True.
        for _ in range(0 if self.dtype.kind == "b" else 8 * self.dtype.itemsize):
            middle = (low / 2 + high / 2 if is_float else low + (high - low) // 2).astype(low.dtype)
            if ((middle == low) | (middle == high)).all():
                break
            stays = sign_at(middle) == before
            low, high = np.where(stays, middle, low), np.where(stays, high, middle)
        points = np.concatenate([high, low])
        if is_float:
            # Runtimes disagree on subnormal numbers, and infinity has probes of its own.
            tiny = np.abs(points) < max(1e-30, np.finfo(self.dtype).tiny)
            points = np.where(tiny | (np.abs(points) > coverage.HUGE), 0, points).astype(self.dtype)
        return np.unique(points, axis=0)


def _for_columns(node: Node) -> Node:
    """The same operator for operands of any length, with the channels in the second place."""
    outputs = [Tensor((None, None), node.type.dtype)]
    attrs = {**node.attrs, "axis": 1} if ops.meaning(node) in kinds.PER_CHANNEL else node.attrs
    outputs += [Tensor((None,), kind.dtype) for kind in node.outputs[1:]]
    return replace(node, outputs=outputs, attrs=attrs)


def _grid(dtype: Any) -> Any:
    """Sorted values over the whole of a type's range."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        sizes = np.concatenate([10.0 ** np.arange(-30, 39), np.arange(0.25, 12, 0.5)])
        limit = float(np.finfo(dtype).max)
        sizes = sizes[sizes < limit]
        return np.unique(np.concatenate([-sizes, [0], sizes]).astype(dtype))
    limits = np.iinfo(dtype)
    powers = [2**power for power in range(63)]
    every = {0, *powers, *(-power for power in powers), limits.min, limits.max}
    return np.array(sorted(n for n in every if limits.min <= n <= limits.max), dtype)
