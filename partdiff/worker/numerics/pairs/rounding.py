"""How far rounding may have moved each element of a fragment's result.

This is a running error analysis. An input is exact. Each operator passes on the errors of its
operands, and adds a few rounding steps of its own result. So `x + 100 - 100` may be off by a few
steps of 100, while `x + 1e-12` at 0 may be off by only a few steps of 1e-12.

Nothing excuses another outcome of a comparison, or another integer: a user would see that.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Dict, List, Mapping, Optional, Sequence

import numpy as np

from partdiff.snapshot import Node, Tensor, ops
from partdiff.snapshot.fragments import Fragment, Port
from partdiff.worker.numerics import kinds, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels.table import along
from partdiff.worker.numerics.program import NotRunnableError, Program

_STEPS = 8
"""Of rounding, in one operator. Libraries promise about 4 for functions such as exp and power."""
_HALF_STEPS = 1
"""float16 is computed in float32 and rounded once."""
_EXACT = ("maximum", "minimum", "relu", "relu6", "clip", "abs", "negative")
_SINGULAR_AT_ZERO = {"divide": 1, "rsqrt": 0, "log": 0}
_APPROXIMATED = ("sigmoid", "tanh", "erf")
_WITH_INNER_CANCELLATION = ("gelu", "gelu_tanh", "silu", "softplus", "selu")
_PERTURBATIONS = 4


@dataclass(frozen=True)
class Rounding:
    half: bool = False
    """float16 may round as float16 does. Otherwise it is held to the steps of float32."""
    approximations: bool = False
    """Results come from a runtime, whose sigmoid, tanh and erf are accurate only relative to 1."""
    overflow: bool = False
    """An element that depends on an exponential which overflowed may have any value."""

    def step(self, dtype: Any) -> float:
        """The error of one operator, relative to its result."""
        if dtype == np.float16 and self.half:
            return _HALF_STEPS * float(np.finfo(np.float16).eps)
        return _STEPS * float(np.finfo(_wide(dtype)).eps)

    def underflow(self, dtype: Any) -> float:
        """Runtimes flush subnormal numbers to zero, but for those of float16."""
        if dtype == np.float16 and self.half:
            return 2.0**-24
        return float(np.finfo(_wide(dtype)).tiny)


def error_bound(
    program: Program, fragment: Fragment, values: Mapping[Port, Array], rounding: Rounding
) -> Any:
    """For each element of the result. `values` holds every tensor of one run of the fragment."""
    analysis = _Analysis(program, values, rounding)
    with np.errstate(all="ignore"):
        for node in spelling.nodes_of(program, fragment):
            analysis.add(node)
    found = analysis.bounds.get(fragment.output)
    result = values[fragment.output]
    return np.zeros(result.shape, np.float32) if found is None else found.reshape(result.shape)


class _Analysis:
    def __init__(self, program: Program, values: Mapping[Port, Array], rounding: Rounding) -> None:
        self._program, self._values, self._rounding = program, values, rounding
        self.bounds: Dict[Port, Array] = {}
        """A tensor that is missing here is exact."""

    def add(self, node: Node) -> None:
        ports = [Port(node.id, index) for index in range(len(node.outputs))]
        floats = [p for p in ports if p in self._values and self._values[p].dtype.kind == "f"]
        if not floats or ops.meaning(node) in kinds.STEPS:
            return
        if self._is_lookup_in_half(node):
            # As for any constant, but only for the rows that were read: a table may be huge.
            size = np.abs(
                np.nan_to_num(self._values[floats[0]].astype(np.float32), posinf=0, neginf=0)
            )
            step, least = self._rounding.step(np.float16), self._rounding.underflow(np.float16)
            self.bounds[floats[0]] = step * size + np.float32(least) * (size > 0)
            return
        given = self._program.operands(node, self._values)
        errors = [self._operand_error(node, at, array) for at, array in enumerate(given)]
        operands = [a.astype(np.float32) if a.dtype == np.float16 else a for a in given]
        for port in floats:
            result = self._values[port]
            try:
                bound = self._bound(node, port.index, operands, errors, result)
            except NotRunnableError:
                bound = np.full(result.shape, _largest(result) * self._rounding.step(result.dtype))
            if bound is not None:
                bound = np.where(np.isnan(bound), np.inf, bound).astype(_wide(result.dtype))
                self.bounds[port] = np.broadcast_to(bound, result.shape)

    def _is_lookup_in_half(self, node: Node) -> bool:
        if ops.meaning(node) not in kinds.LOOKUPS or node.type.dtype != "float16":
            return False
        return self._program.constant(node.id, 0) is not None

    def _operand_error(self, node: Node, position: int, array: Array) -> Any:
        operand = node.inputs[position]
        if operand.node is not None and operand.node not in self._program.static:
            return self.bounds.get(Port(operand.node, operand.index))
        if array.dtype.kind != "f" or not array.size:
            return None
        if kinds.sums(node) and array.dtype != np.float16:
            return None  # the error of the sum covers that of the weights
        if kinds.only_copies(node) and array.dtype != np.float16:
            return None  # a table is stored, not computed
        step = self._rounding.step(array.dtype)
        size = np.where(np.isfinite(array), np.abs(array), 0).astype(_wide(array.dtype))
        if array.size == 1 and _is_round(float(size.flat[0])) and array.dtype != np.float16:
            return None
        error = step * size + self._rounding.underflow(array.dtype) * (size > 0)
        if array.size > 1 and ops.family(node) == "add":
            # A bias into which a batch norm was folded is a difference of larger numbers.
            error = error + np.minimum(step * size.max(), 0.01 * size)
        return error.astype(size.dtype)

    def _bound(
        self, node: Node, index: int, operands: List[Array], errors: List[Any], result: Array
    ) -> Optional[Any]:
        name = ops.meaning(node)
        if name == "where" or kinds.only_copies(node) or kinds.picks_an_extreme(node):
            return self._of_selection(node, index, operands, errors)
        step = self._rounding.step(result.dtype)
        if kinds.sums(node):
            return self._of_sum(node, operands, errors, result)
        if name == "batch_norm":
            return _of_batch_norm(node, operands, errors[0], step)
        if name == "softmax":
            return self._of_softmax(node, operands[0], errors[0], result)
        if kinds.is_pointwise(node) or ops.is_quantized(node):
            return self._of_pointwise(node, operands, errors, result)
        return self._by_perturbation(node, index, operands, errors, result)

    def _run(self, node: Node, operands: Sequence[Array], index: int = 0) -> Any:
        """In float32 at least, since errors are too small for float16."""
        outputs = [Tensor(t.shape, t.dtype.replace("float16", "float32")) for t in node.outputs]
        return self._program.evaluate(replace(node, outputs=outputs), operands)[index]

    def _of_selection(
        self, node: Node, index: int, operands: List[Array], errors: List[Any]
    ) -> Optional[Any]:
        """The errors go where the elements go."""
        if all(error is None for error in errors):
            return None

        def moved(scale: float) -> Any:
            replaced = [
                (np.zeros_like(array) if error is None or not scale else error * scale)
                if array.dtype.kind == "f"
                else array
                for array, error in zip(operands, errors)
            ]
            return self._run(node, replaced, index)

        if ops.family(node) == "min":
            return -moved(-1)
        # A pad may fill in a value that is no operand.
        return moved(1) - moved(0) if ops.family(node) == "pad" else moved(1)

    def _of_sum(self, node: Node, operands: List[Array], errors: List[Any], result: Array) -> Any:
        """Each term counts by its own size, so terms that cancel still count."""
        terms = max(ops.macs(node), operands[0].size) / max(result.size, 1)
        step = self._rounding.step(result.dtype)
        own = step * (2 + math.sqrt(terms) / (2 if step > 1e-4 else _STEPS))
        sizes = [np.abs(array) if array.dtype.kind == "f" else array for array in operands]
        first = own * sizes[0] if errors[0] is None else own * sizes[0] + errors[0]
        bound = np.abs(self._run(node, [first.astype(sizes[0].dtype), *sizes[1:]]))
        if len(operands) > 1 and errors[1] is not None and ops.family(node) != "resize":
            bound = bound + self._run(node, [sizes[0], errors[1], *sizes[2:]])
        if ops.family(node) == "resize":
            # Its weights come from coordinates, which are rounded relative to the axis's length.
            bound = bound + step * max(result.shape) * _largest(operands[0]) / _STEPS
        bound = bound + self._rounding.underflow(result.dtype) * terms * (bound > 0)
        return self._beyond_the_type(bound, result, any(_is_unknown(e).any() for e in errors))

    def _of_softmax(self, node: Node, data: Array, error: Array, result: Array) -> Any:
        axis, step = node.attrs.get("axis", -1), self._rounding.step(result.dtype)
        shifted = np.abs(data - data.max(axis, keepdims=True))
        exponent = step * (2 + math.sqrt(data.shape[axis]) / _STEPS + shifted / 2)
        if error is not None:
            # The elements that have any weight move the denominator.
            weighty = np.where(shifted - error < 30, error, 0)
            exponent = exponent + error + weighty.max(axis, keepdims=True)
        growth = np.exp(np.minimum(exponent - shifted, 0)) - np.exp(-shifted)
        bound = np.maximum(result * np.expm1(np.minimum(exponent, 1)), growth * (exponent > 1))
        unknown = _is_unknown(error).any(axis, keepdims=True) if error is not None else False
        bound = np.where(np.isfinite(bound), bound, 0) + self._rounding.underflow(result.dtype)
        return np.where(unknown, np.inf, bound)

    def _of_pointwise(
        self, node: Node, operands: List[Array], errors: List[Any], result: Array
    ) -> Any:
        name, rounding = ops.meaning(node), self._rounding
        wide = result.astype(_wide(result.dtype))
        bound = np.zeros_like(wide)
        unknown = np.zeros(result.shape, bool)
        for position, error in enumerate(errors):
            if error is not None:
                bound = bound + self._effect(node, operands, position, error)
                if name not in kinds.PER_CHANNEL or not position:
                    unknown = unknown | _is_unknown(error)
                if _SINGULAR_AT_ZERO.get(name) == position:
                    unknown = unknown | ((error > 0) & (error >= np.abs(operands[position])))
        step = rounding.step(result.dtype)
        if name not in _EXACT:
            bound = bound + step * np.abs(wide)
            bound = bound + rounding.underflow(result.dtype) * _may_underflow(name, operands)
        if name in _WITH_INNER_CANCELLATION:
            bound = bound + step * (np.abs(operands[0]) + (name in ("softplus", "selu")))
        if name in _APPROXIMATED and rounding.approximations:
            bound = bound + step
        bound = self._beyond_the_type(bound, result, unknown)
        if rounding.overflow and name == "exp":
            bound = np.where(np.isinf(result) & np.isfinite(operands[0]), np.inf, bound)
        return np.where(unknown, np.inf, bound)

    def _effect(self, node: Node, operands: List[Array], position: int, error: Array) -> Any:
        """Of one operand's error on the result, by finite differences."""
        if ops.meaning(node) in ("add", "subtract"):
            return error
        if ops.meaning(node) == "bias_add":
            return along(error, node.attrs["axis"], operands[0].ndim) if position else error
        if ops.meaning(node) == "power" and position:
            return 0.0
        middle, array = self._run(node, operands), operands[position]
        effects = []
        for moved in (array - error, array + error):
            given = [*operands[:position], moved.astype(array.dtype), *operands[position + 1 :]]
            effects.append(np.abs(self._run(node, given) - middle))
        # NaN here means that the operand may lie outside the function's domain.
        return np.where(np.isfinite(middle), np.maximum(*effects), 0)

    def _beyond_the_type(self, bound: Array, result: Array, unknown: Any) -> Any:
        """NaN and infinity are exact, unless an unknown value or float16's range made them."""
        narrow = result.dtype == np.float16 and self._rounding.half
        excused = np.logical_or(unknown, narrow & np.isinf(result))
        return np.where(np.isfinite(result), bound, np.where(excused, np.inf, 0))

    def _by_perturbation(
        self, node: Node, index: int, operands: List[Array], errors: List[Any], result: Array
    ) -> Any:
        """For an operator of which nothing is known: move its operands a little, and look."""
        step, random = self._rounding.step(result.dtype), np.random.default_rng(0)
        middle = self._run(node, operands, index)
        largest = np.zeros_like(middle)
        for _ in range(_PERTURBATIONS):
            given = list(operands)
            for position, (array, error) in enumerate(zip(operands, errors)):
                if array.dtype.kind == "f" and array.size > 1:
                    size = step * np.abs(array) + (0 if error is None else error)
                    given[position] = (array + size * random.choice([-1, 1], array.shape)).astype(
                        array.dtype
                    )
            largest = np.fmax(largest, np.abs(self._run(node, given, index) - middle))
        # A few trials may miss an element by chance, but hardly its whole row.
        typical = largest.mean(-1, keepdims=True) if largest.ndim and largest.size else largest
        bound = 2 * (largest + typical) + step * np.abs(middle)
        return self._beyond_the_type(bound, result, any(_is_unknown(e).any() for e in errors))


def _of_batch_norm(node: Node, operands: List[Array], error: Array, step: float) -> Any:
    data, epsilon = operands[0], node.attrs["epsilon"]
    gamma, beta, mean, variance = (along(v, node.attrs["axis"], data.ndim) for v in operands[1:])
    scale = np.abs(gamma) / np.sqrt(variance + epsilon)
    relative = 2 * step
    if epsilon in (1e-5, 1.001e-5):  # TensorFlow raises the first to the second
        relative = relative + 0.5e-8 / (np.maximum(variance, 0) + 1e-5)
    bound = relative * scale * (np.abs(data) + np.abs(mean)) + 2 * step * np.abs(beta)
    bound = np.where(np.isfinite(bound), bound, 0)
    return bound if error is None else bound + error * scale


def _may_underflow(name: str, operands: List[Array]) -> Any:
    """A zero that comes of a zero operand is exact."""
    if name in ("exp", "sigmoid"):
        return True
    if name in ("add", "subtract", "bias_add"):
        return False
    nonzero = operands[0] != 0
    return nonzero & (operands[1] != 0) if name == "multiply" else nonzero


def _is_unknown(error: Array) -> Any:
    return np.bool_(False) if error is None else np.isinf(error)


def _is_round(value: float) -> bool:
    """Whether a person would have typed this very number, such as 6 or 0.5, and not 1 / 6."""
    return math.frexp(value)[0] * 2**16 % 1 == 0


def _wide(dtype: Any) -> Any:
    return np.float64 if dtype == np.float64 else np.float32


def _largest(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))
