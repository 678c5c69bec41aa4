"""Seeded choices of shapes, axes and values, from which the generators of every format draw."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")
FLOATS = ("float32",) * 10 + ("float16", "float64")
SIGNED = (*FLOATS, "int32", "int32", "int64", "int64")
NUMBERS = (*SIGNED, "int8", "uint8")
ANY_TYPE = (*NUMBERS, "bool")


@dataclass
class Setting:
    """An operand that says how an operator works, such as its axes. It is seldom an input."""

    array: Array


class Generated(NamedTuple):
    content: bytes
    feeds: dict[str, Array]
    expected: list[Array]
    """What the format's own runtime makes of the feeds."""
    description: str
    steps: int = 0
    """How many steps a quantised result may be off."""
    tolerance: float = 0.0
    """Relative to the largest result, if the runtime is less exact than the result's type."""


class Generators(Generic[T]):
    """The functions that draw a model, by operator."""

    def __init__(self) -> None:
        self.by_operator: dict[str, Callable[[T], None]] = {}
        self.turns: list[str] = []
        """Each operator as often as its weight says."""

    def __call__(
        self, operators: str, weight: int = 1
    ) -> Callable[[Callable[[T], None]], Callable[[T], None]]:
        """Declare one. An operator with many settings gets a larger weight."""

        def declare(function: Callable[[T], None]) -> Callable[[T], None]:
            for operator in operators.split():
                self.by_operator[operator] = function
                self.turns += [operator] * weight
            return function

        return declare


class Drawing:
    def __init__(self, op: str, seed: str) -> None:
        self.op = op
        self.random = random.Random(seed)
        self._numbers = np.random.default_rng(self.random.getrandbits(64))

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def maybe(self, value: T, probability: float = 0.6) -> T | None:
        return value if self.chance(probability) else None

    def flag(self) -> int | None:
        return self.pick(None, 0, 1, 1)

    def number(self, low: int, high: int) -> int:
        """Both ends are included."""
        return self.random.randint(low, high)

    def numbers(self, count: int, low: int, high: int) -> list[int]:
        return [self.number(low, high) for _ in range(count)]

    def shape(self, least_rank: int = 0, most_rank: int = 5) -> list[int]:
        ranks = [r for r in (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 5) if least_rank <= r <= most_rank]
        return [self.pick(1, 2, 2, 3, 3, 4, 5) for _ in range(self.pick(*ranks))]

    def broadcast_from(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to this one."""
        if self.chance(0.3):
            return list(shape)
        tail = shape[self.number(0, len(shape)) :] if self.chance() else shape
        return [size if self.chance(0.6) else 1 for size in tail]

    def broadcasting(self, count: int, most_rank: int = 5) -> list[list[int]]:
        shape = self.shape(0, most_rank)
        return [self.broadcast_from(shape) for _ in range(count)]

    def from_either_end(self, index: int, size: int) -> int:
        return index - size if self.chance(0.4) else index

    def axis(self, rank: int) -> int:
        return self.from_either_end(self.number(0, rank - 1), rank)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        chosen = self.permutation(rank)[: self.number(min(least, rank), rank)]
        return [
            self.from_either_end(a, rank) for a in (sorted(chosen) if self.chance() else chosen)
        ]

    def permutation(self, count: int) -> list[int]:
        return self.random.sample(range(count), count)

    def parts(self, count: int) -> list[int]:
        """The sizes into which an axis is split."""
        return self.numbers(count, 1, 3) if self.chance(0.7) else [self.number(1, 3)] * count

    def data(self, shape: Sequence[int], dtype: str | Sequence[str] = "float32") -> Array:
        """Half of all float tensors hold only halves, so that ties and zeros come up."""
        kind = np.dtype(dtype if isinstance(dtype, str) else self.pick(*dtype))
        if kind.kind == "b":
            return self.integers(shape, 0, 1, "bool")
        if kind.kind in "iu":
            return self.integers(shape, -9 if kind.kind == "i" else 0, 9, kind.name)
        values = self._numbers.normal(0, 2, tuple(shape))
        return np.asarray(np.round(values * 2) / 2 if self.chance() else values, kind)

    def uniform(self, shape: Sequence[int], low: float, high: float, dtype: Any = "f4") -> Array:
        return np.asarray(self._numbers.uniform(low, high, tuple(shape)), dtype)

    def integers(self, shape: Sequence[int], low: Any, high: Any, dtype: Any = "int64") -> Array:
        return np.asarray(self._numbers.integers(low, np.add(high, 1), tuple(shape)), dtype)

    def whole_range(self, shape: Sequence[int], dtype: str) -> Array:
        return self.integers(shape, np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)

    def distinct(self, shape: Sequence[int], dtype: Any = "float32") -> Array:
        """For an operator that may break ties as it likes."""
        count = int(np.prod(shape))
        return np.asarray(self._numbers.permutation(count) - count // 2, dtype).reshape(shape)

    def nonzero(self, array: Array) -> Array:
        return np.asarray(np.where(array == 0, 2, array), array.dtype)

    def strided_slice(self, shape: Sequence[int]) -> tuple[list[list[int]], dict[str, int]]:
        """The begin, end and strides of TensorFlow and TFLite, and their masks."""
        count = self.number(1, len(shape))
        begin = [self.axis(size) for size in shape[:count]]
        strides = [self.pick(1, 1, 1, 2, -1, -2) for _ in begin]
        end = [self.number(-size - 1, size + 1) for size in shape[:count]]
        masks = {key: self.number(0, (1 << count) - 1) for key in ("begin_mask", "end_mask")}
        for key in ("shrink_axis_mask", "new_axis_mask", "ellipsis_mask"):
            free = ~sum(masks.get(other, 0) for other in ("shrink_axis_mask", "new_axis_mask"))
            masks[key] = (1 << self.number(0, count - 1)) & free if self.chance(0.3) else 0
        for position in range(count):
            if masks["shrink_axis_mask"] >> position & 1:
                strides[position], end[position] = 1, begin[position] + 1
                masks["begin_mask"] &= ~(1 << position)
        return [begin, end, strides], masks


def described(operand: Array | Setting | None) -> str:
    if operand is None:
        return "-"
    if isinstance(operand, Setting) and operand.array.size <= 10:
        return str(np.round(operand.array.astype("f8"), 4).tolist()).replace(".0,", ",")
    array = operand.array if isinstance(operand, Setting) else operand
    return f"{array.dtype}{list(array.shape)}"
