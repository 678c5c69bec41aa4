"""The least and the greatest value that a tensor can hold, by interval arithmetic.

A range may be too wide, and is never too narrow. So it can prove that a branch is never taken.
"""

from __future__ import annotations

import math
from typing import Dict, Iterable, List, NamedTuple, Optional

import numpy as np

from partdiff.snapshot import INPUT, Node, ops
from partdiff.snapshot.fragments import Port
from partdiff.worker.numerics import kinds
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import NotRunnableError, Program


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def minus(self, other: Range) -> Range:
        return _spanning([self.low - other.high, self.high - other.low])


_ANY, _NOT_NEGATIVE = Range(), Range(0.0, math.inf)
_FIXED = {
    "softmax": Range(0.0, 1.0),
    "sigmoid": Range(0.0, 1.0),
    "tanh": Range(-1.0, 1.0),
    "erf": Range(-1.0, 1.0),
    "sin": Range(-1.0, 1.0),
    "cos": Range(-1.0, 1.0),
    "relu6": Range(0.0, 6.0),
    "abs": _NOT_NEGATIVE,
    "square": _NOT_NEGATIVE,
    "variance": _NOT_NEGATIVE,
    "rsqrt": _NOT_NEGATIVE,
}


class Ranges:
    def __init__(self, program: Program, nodes: Optional[Iterable[int]] = None) -> None:
        """What `nodes` read from elsewhere may be anything. By default they are the whole graph."""
        self._program = program
        self._known: Dict[Port, Range] = {}
        for number in range(len(program.graph.nodes)) if nodes is None else nodes:
            node = program.graph.nodes[number]
            if node.op != INPUT and number not in program.static and len(node.outputs) == 1:
                self._known[Port(number)] = _within_type(self._result(node), node.type.dtype)

    def of(self, port: Port) -> Range:
        return self._known.get(port) or _within_type(_ANY, self._program.type(port).dtype)

    def operand(self, node: Node, position: int) -> Range:
        operand = node.inputs[position]
        if operand.node is not None and operand.node not in self._program.static:
            return self.of(Port(operand.node, operand.index))
        try:
            return range_of(self._program.constant(node.id, position))
        except NotRunnableError:
            return _ANY

    def _result(self, node: Node) -> Range:
        name = ops.meaning(node)
        if name in _FIXED:
            return _FIXED[name]
        if ops.is_quantized(node) or ops.is_layer(node) or not node.inputs:
            return _ANY
        if kinds.is_pointwise(node):
            return self._pointwise(node)
        first = self.operand(node, 0)
        # An opaque kernel does not say which of the two it is. Either returns an operand.
        if ops.family(node) == "concatenate" or kinds.is_maximum_or_minimum(node):
            return _union([self.operand(node, at) for at in range(len(node.inputs))])
        if ops.only_moves_data(node) or kinds.picks_an_extreme(node):
            return first
        if name in ("mean", "strided_slice", "take"):
            return first
        if ops.family(node) == "average":  # padding may count as zeros
            return _union([first, Range(0.0, 0.0)])
        if name == "sum" and first.low >= 0:
            return Range(1.0 if self._is_softmax_denominator(node) else first.low, math.inf)
        return _ANY

    def _pointwise(self, node: Node) -> Range:
        name, operands = ops.family(node), [self.operand(node, n) for n in range(len(node.inputs))]
        first, last = operands[0], operands[-1]
        if name == "where":
            return _union(operands[1:])
        if name == "cast" and (node.type.dtype == "float32" or first == Range(0.0, 1.0)):
            return first
        if not node.type.dtype.startswith("float"):
            return _ANY  # integers wrap around
        if name == "clip":
            low, high = clip_bounds(self._program, node)
            return Range(*(min(max(each, low), high) for each in first))
        if name in ("relu", "maximum"):
            other = last if name == "maximum" else Range(0.0, 0.0)
            return Range(max(first.low, other.low), max(first.high, other.high))
        if name == "minimum":
            return Range(min(first.low, last.low), min(first.high, last.high))
        if name == "add":
            return first.minus(Range(-last.high, -last.low))
        if name == "subtract":
            return first.minus(last)
        if name == "negative":
            return Range(-first.high, -first.low)
        if name == "exp":
            return _NOT_NEGATIVE
        if name == "sqrt":
            return Range(math.sqrt(max(first.low, 0.0)), math.sqrt(max(first.high, 0.0)))
        if name == "power":
            is_even = last.low == last.high and last.low % 2 == 0
            return _NOT_NEGATIVE if is_even or first.low >= 0 else _ANY
        if name == "multiply":
            is_square = node.inputs[0].node is not None and node.inputs[0] == node.inputs[1]
            return _NOT_NEGATIVE if is_square else _product(first, last)
        if name == "divide" and (last.low > 0 or last.high < 0):
            return _product(first, Range(1 / last.high, 1 / last.low))
        return _ANY

    def _is_softmax_denominator(self, node: Node) -> bool:
        """sum(exp(x - max(x))) has one term that is exp(0)."""
        chain = [node]
        for name, position in (("exp", 0), ("subtract", 0), ("max", 1)):
            producer = chain[-1].inputs[position].node
            if producer is None or Port(producer) not in self._known:
                return False
            chain.append(self._program.graph.nodes[producer])
            if ops.meaning(chain[-1]) != name:
                return False
        _, _, difference, largest = chain
        same_axes = _reduced_axes(largest) == _reduced_axes(node)
        same_data = difference.inputs[0] == largest.inputs[0]
        return same_axes and same_data and bool(largest.attrs.get("keepdims"))


def range_of(array: Array) -> Range:
    if array.dtype.kind not in "fiub" or not array.size:
        return _ANY
    return _spanning([float(array.min()), float(array.max())])


def clip_bounds(program: Program, node: Node) -> Range:
    """Relay has them as attributes, and Relax as operands."""
    if ops.meaning(node) == "relu6":
        return Range(0.0, 6.0)
    if "a_min" in node.attrs:
        return Range(float(node.attrs["a_min"]), float(node.attrs["a_max"]))
    return Range(*(float(program.constant(node.id, position)) for position in (1, 2)))


def _reduced_axes(node: Node) -> object:
    rank, axes = len(node.inputs[0].type.shape), node.attrs.get("axis")
    return axes and sorted(axis % rank for axis in axes), bool(node.attrs.get("exclude"))


def _spanning(values: List[float]) -> Range:
    return _ANY if any(map(math.isnan, values)) else Range(min(values), max(values))


def _union(ranges: List[Range]) -> Range:
    return _spanning([end for each in ranges for end in each])


def _product(first: Range, second: Range) -> Range:
    return _spanning([a * b if a and b else 0.0 for a in first for b in second])


def _within_type(found: Range, dtype: str) -> Range:
    if dtype == "bool":
        return Range(0.0, 1.0)
    if dtype not in ("int8", "uint8", "int16", "uint16"):
        return found
    limits = np.iinfo(dtype)
    return Range(max(found.low, limits.min), min(found.high, limits.max))
