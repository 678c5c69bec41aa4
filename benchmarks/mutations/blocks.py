"""Parts of a network, each in three forms: as it is, with one change, and respelled.

A block draws its numbers from `random` in the same way in all three forms. It also makes the input
on which its change shows, since hardly any random input would do.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchmarks.planted.builder import Builder

Form = Literal["original", "mutant", "respelled"]
Array = NDArray[Any]


@dataclass
class Site:
    """Where a block goes. It reads `x`, a float32 tensor of `shape`, and returns one of rank 4."""

    builder: Builder
    x: str
    shape: tuple[int, int, int, int]
    random: np.random.Generator
    form: Form

    def op(self, op_type: str, *operands: Any, **attrs: Any) -> Any:
        return self.builder.op(op_type, *operands, **attrs)

    def pick(self, original: Any, mutant: Any) -> Any:
        return mutant if self.form == "mutant" else original

    @property
    def is_respelled(self) -> bool:
        return self.form == "respelled"

    @property
    def channels(self) -> int:
        return self.shape[1]

    def normal(self, *shape: int) -> Array:
        return self.random.normal(0, 0.3, shape).astype("float32")

    def filled(self, value: float) -> Array:
        return np.full(self.shape, value, "float32")

    def magnitude(self, low: float, high: float) -> float:
        """Of any size between two powers of ten, and exact in float32."""
        return float(np.float32(10 ** self.random.uniform(low, high)))


Block = Callable[[Site], tuple[str, Array]]
"""Returns its result, and the value of `x` that shows the change."""
BLOCKS: dict[str, tuple[str, Block]] = {}
"""By name, with the kind of thing that its mutant changes."""


def block(kind: str) -> Callable[[Block], Block]:
    def register(function: Block) -> Block:
        BLOCKS[function.__name__] = kind, function
        return function

    return register


def _one_changed(s: Site, array: Array, factor: float) -> tuple[Array, tuple[int, ...]]:
    place = tuple(int(s.random.integers(size)) for size in array.shape)
    changed = array.copy()
    changed[place] *= factor
    return s.pick(array, changed), place


def _only_channel(s: Site, channel: int, size: float) -> Array:
    shown = s.filled(0)
    shown[0, channel, 2, 2] = size
    return shown


@block("weight")
def one_weight(s: Site) -> tuple[str, Array]:
    factor = 1 + s.magnitude(-2.5, 0)
    kernel, place = _one_changed(s, s.normal(s.channels, s.channels, 3, 3), factor)
    x = s.op("Pad", s.x, [0, 0, 1, 1] * 2) if s.is_respelled else s.x
    y = s.op("Conv", x, kernel, s.normal(s.channels), pads=[int(not s.is_respelled)] * 4)
    return y, _only_channel(s, place[1], 1e4)


@block("weight")
def tiny_weights(s: Site) -> tuple[str, Array]:
    """For a feature in other units, whose values are huge."""
    kernel, channel = s.normal(s.channels, s.channels), int(s.random.integers(s.channels))
    size = s.magnitude(-12, -6)
    kernel[channel] *= size * s.pick(1, 2)
    if s.is_respelled:
        y = s.op("Conv", s.x, kernel.T[:, :, None, None].copy())
    else:
        product = s.op("MatMul", s.op("Transpose", s.x, perm=[0, 2, 3, 1]), kernel)
        y = s.op("Transpose", product, perm=[0, 3, 1, 2])
    return y, _only_channel(s, channel, 1 / size)


@block("weight")
def small_bias(s: Site) -> tuple[str, Array]:
    kernel, bias = s.normal(s.channels, s.channels, 1, 1), s.normal(s.channels) * 1000
    bias[s.random.integers(s.channels)] = s.magnitude(-3, -1) * s.pick(1, 2)
    if s.is_respelled:
        return s.op("Add", s.op("Conv", s.x, kernel), bias[:, None, None]), s.filled(0)
    return s.op("Conv", s.x, kernel, bias), s.filled(0)


@block("weight")
def weight_under_a_batch_norm(s: Site) -> tuple[str, Array]:
    """The original has the batch norm, and the other two have it folded."""
    kernel, place = _one_changed(s, s.normal(s.channels, s.channels, 3, 3), 1.02)
    gamma, beta, mean, variance = (np.abs(s.normal(s.channels)) + 0.05 for _ in range(4))
    if s.form == "original":
        y = s.op("Conv", s.x, kernel, pads=[1] * 4)
        y = s.op("BatchNormalization", y, gamma, beta, mean, variance)
    else:
        scale = gamma / np.sqrt(variance + 1e-5)
        y = s.op(
            "Conv", s.x, kernel * scale[:, None, None, None], beta - mean * scale, pads=[1] * 4
        )
    return y, _only_channel(s, place[1], 1e4)


@block("weight")
def table_row(s: Site) -> tuple[str, Array]:
    rows = int(s.magnitude(2, 3.7))
    table, (row,) = _one_changed(s, s.normal(rows), 1.5)
    indices = s.op("Cast", s.op("Clip", s.x, 0.0, rows - 1.0), to=7)
    if s.is_respelled:
        return s.op("Mul", s.op("Gather", table * 2, indices), 0.5), s.filled(row)
    return s.op("Gather", table, indices), s.filled(row)


@block("weight")
def one_slope(s: Site) -> tuple[str, Array]:
    slopes, _ = _one_changed(s, s.normal(s.channels, 1, 1), 1.01)
    if s.is_respelled:
        y = s.op("Where", s.op("Less", s.x, 0.0), s.op("Mul", s.x, slopes), s.x)
        return y, s.filled(-1)
    return s.op("PRelu", s.x, slopes), s.filled(-1)


@block("constant")
def distant_bound(s: Site) -> tuple[str, Array]:
    bound = s.magnitude(1, 9)
    high = s.pick(bound, bound * 1.01)
    if s.is_respelled:
        return s.op("Min", s.op("Relu", s.x), high), s.filled(0)
    return s.op("Clip", s.x, 0.0, high), s.filled(2 * bound)


@block("constant")
def size_of_an_epsilon(s: Site) -> tuple[str, Array]:
    epsilon = s.magnitude(-14, -5)
    square = s.op("Pow", s.x, 2.0) if s.is_respelled else s.op("Mul", s.x, s.x)
    root = s.op("Sqrt", s.op("Add", s.op("ReduceMean", square, axes=[1]), epsilon * s.pick(1, 3)))
    return s.op("Div", s.x, root), s.filled(epsilon**0.5)


@block("constant")
def sentinel(s: Site) -> tuple[str, Array]:
    missing = -round(s.magnitude(2, 6))
    is_missing = s.op("Equal", s.x, float(s.pick(missing, missing - 1)))
    if s.is_respelled:
        return s.op("Where", s.op("Not", is_missing), s.x, 0.0), s.filled(missing)
    return s.op("Where", is_missing, 0.0, s.x), s.filled(missing)


@block("constant")
def value_of_a_pad(s: Site) -> tuple[str, Array]:
    low = s.magnitude(3, 6)
    if s.is_respelled:
        padded = s.op("Neg", s.op("Pad", s.op("Neg", s.x), [0, 0, 1, 1] * 2, low))
    else:
        padded = s.op("Pad", s.x, [0, 0, 1, 1] * 2, -low * s.pick(1, 10))
    return s.op("MaxPool", padded, kernel_shape=[3, 3]), s.filled(-5 * low)


@block("comparison")
def threshold(s: Site) -> tuple[str, Array]:
    """Behind a scale and a shift, so that the input which meets it is no constant of the file."""
    shown, shift = float(round(s.magnitude(0, 4))), float(s.random.integers(1, 9))
    moved = s.op("Add", s.op("Mul", s.x, 0.25), shift)
    limit = shown / 4 + shift
    if s.is_respelled:
        above = s.op("Less", limit, moved)
    else:
        above = s.op(s.pick("Greater", "GreaterOrEqual"), moved, limit)
    return s.op("Add", s.op("Cast", above, to=1), s.op("Tanh", s.x)), s.filled(shown)


@block("comparison")
def against_the_mean(s: Site) -> tuple[str, Array]:
    mean = s.op("ReduceMean", s.x, axes=[2, 3])
    if s.is_respelled:
        above = s.op("Less", mean, s.x)
    else:
        above = s.op(s.pick("Greater", "GreaterOrEqual"), s.x, mean)
    return s.op("Where", above, 1.0, s.x), s.filled(0)


@block("comparison")
def tie_in_an_argmax(s: Site) -> tuple[str, Array]:
    x = s.op("Neg", s.x) if s.is_respelled else s.x
    which = "ArgMin" if s.is_respelled else "ArgMax"
    index = s.op(which, x, axis=1, select_last_index=s.pick(0, 1))
    return s.op("Add", s.op("Cast", index, to=1), s.x), s.filled(1)


@block("comparison")
def large_integer(s: Site) -> tuple[str, Array]:
    limit, whole = round(s.magnitude(2, 6)), s.op("Cast", s.x, to=7)
    if s.is_respelled:
        above = s.op("GreaterOrEqual", whole, limit + 1)
    else:
        above = s.op(s.pick("Greater", "GreaterOrEqual"), whole, limit)
    return s.op("Add", s.op("Cast", above, to=1), s.op("Tanh", s.x)), s.filled(limit)


@block("axis")
def softmax_axis(s: Site) -> tuple[str, Array]:
    axis = -2 if s.is_respelled else s.pick(2, 3)
    return s.op("Softmax", s.x, axis=axis), s.normal(*s.shape)


@block("axis")
def mean_over_the_batch(s: Site) -> tuple[str, Array]:
    if s.is_respelled:
        mean = s.op("GlobalAveragePool", s.x)
    else:
        mean = s.op("ReduceMean", s.x, axes=s.pick([2, 3], [0, 2, 3]))
    return s.op("Sub", s.x, mean), s.normal(2, *s.shape[1:])


@block("axis")
def last_row(s: Site) -> tuple[str, Array]:
    if s.is_respelled:
        row = s.op("Slice", s.x, [-1], [2**62], [2])
    else:
        row = s.op("Gather", s.x, [s.pick(-1, 0)], axis=-2)
    return s.op("Add", s.x, row), s.normal(*s.shape)


@block("axis")
def end_of_a_slice(s: Site) -> tuple[str, Array]:
    """The batch is open, and the mutant keeps only so many samples of it."""
    most = int(s.random.integers(2, 7))
    x = s.x if s.is_respelled else s.op("Slice", s.x, [0], [s.pick(2**62, most)], [0])
    return s.op("Tanh", x), s.normal(most + 1, *s.shape[1:])


@block("guard")
def epsilon_under_a_division(s: Site) -> tuple[str, Array]:
    epsilon, x = s.magnitude(-20, -6), s.op("Relu", s.x)
    norm = s.op("Sqrt", s.op("ReduceSum", s.op("Mul", x, x), [1]))
    if s.form != "mutant":
        norm = s.op("Add", norm, [epsilon] if s.is_respelled else epsilon)
    return s.op("Div", x, norm), s.filled(0)


@block("guard")
def epsilon_of_a_layer_norm(s: Site) -> tuple[str, Array]:
    epsilon = s.magnitude(-13, -8)
    centred = s.op("Sub", s.x, s.op("ReduceMean", s.x, axes=[-1]))
    square = s.op("Mul", centred, centred) if s.is_respelled else s.op("Pow", centred, 2.0)
    variance = s.op("ReduceMean", square, axes=[-1])
    variance = variance if s.form == "mutant" else s.op("Add", variance, epsilon)
    return s.op("Div", centred, s.op("Sqrt", variance)), s.filled(0)


@block("guard")
def floor_under_a_logarithm(s: Site) -> tuple[str, Array]:
    floor, shares = s.magnitude(-30, -8), s.op("Softmax", s.x, axis=1)
    if s.form != "mutant":
        shares = s.op("Max", shares, floor) if s.is_respelled else s.op("Clip", shares, floor)
    return s.op("Log", shares), _only_channel(s, 0, 200)


@block("guard")
def zero_in_a_divisor(s: Site) -> tuple[str, Array]:
    divisor = s.op("Abs", s.x)
    if s.is_respelled:
        divisor = s.op("Where", s.op("Greater", divisor, 0.0), divisor, 1.0)
    elif s.form == "original":
        divisor = s.op("Where", s.op("Equal", divisor, 0.0), 1.0, divisor)
    return s.op("Div", s.op("Tanh", s.x), divisor), s.filled(0)


@block("guard")
def not_a_number(s: Site) -> tuple[str, Array]:
    ratio = s.op("Div", s.op("Tanh", s.x), s.x)
    if s.is_respelled:
        ratio = s.op("Where", s.op("Equal", ratio, ratio), ratio, 1.0)
    elif s.form == "original":
        ratio = s.op("Where", s.op("IsNaN", ratio), 1.0, ratio)
    return ratio, s.filled(0)


@block("guard")
def infinity(s: Site) -> tuple[str, Array]:
    y, most = s.op("Exp", s.x), float(np.finfo("float32").max)
    if s.is_respelled:
        y = s.op("Clip", y, -most, most)
    elif s.form == "original":
        y = s.op("Min", y, most)
    return s.op("Log", s.op("Add", y, 1.0)), s.filled(100)


@block("guard")
def shift_in_a_softmax(s: Site) -> tuple[str, Array]:
    if s.is_respelled:
        return s.op("Softmax", s.x, axis=1), s.filled(100)
    x = s.x if s.form == "mutant" else s.op("Sub", s.x, s.op("ReduceMax", s.x, axes=[1]))
    powers = s.op("Exp", x)
    return s.op("Div", powers, s.op("ReduceSum", powers, [1])), s.filled(100)


@block("name")
def names_of_the_outputs(s: Site) -> tuple[str, Array]:
    """`networks.network` swaps them."""
    return s.op("Relu", s.x), s.normal(*s.shape)
