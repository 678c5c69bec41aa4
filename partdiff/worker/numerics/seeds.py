"""Seeded inputs of several scales."""

from __future__ import annotations

import functools
import math
from typing import Any, List, NamedTuple, Sequence

import numpy as np

from partdiff.snapshot import Node, Tensor, ops
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.layouts import shape_of

_POOL = 1_000_003
_STEPS_IN_A_UNIT = 16
_INDEXING = ("take", "gather", "gather_nd", "gather_elements", "adv_index", "one_hot", "scatter_nd")
_DIVIDING = ("divide", "mod", "floor_divide", "floor_mod", "trunc_divide", "trunc_mod")


class Draw(NamedTuple):
    scale: float = 1.0
    positive: bool = False
    """For a logarithm or a root."""
    exact: Sequence[float] = ()
    """Values that must occur, such as the threshold of a comparison."""
    number: int = 0

    @property
    def words(self) -> str:
        size = "" if self.scale == 1 else f" of about {self.scale:.2g}"
        return f"random {'positive ' if self.positive else ''}values{size}"


def crossing(constants: Sequence[float]) -> List[Draw]:
    """Draws that reach both sides of each constant. A small one may be a variance's epsilon."""
    scales = [1, 8, 0.03, 300, 1e5]
    sizes = sorted({abs(each) for each in constants if 0 < abs(each) < 1e12})
    roots = [math.sqrt(size) for size in sizes if size <= 0.01]
    for size in (each for each in (*sizes, *roots) if each > 1e-15):
        if not any(size / 1.5 <= scale <= size * 8 for scale in scales):
            scales.append(size)
    exact = (0, *(each for each in dict.fromkeys(constants) if 0.01 < abs(each) < 100))
    return [*map(Draw, scales), Draw(positive=True), Draw(exact=exact)]


@functools.lru_cache(maxsize=3)
def _normal(repeats: int) -> Any:
    if repeats > 1:
        return np.tile(_normal(1), repeats)
    return np.random.default_rng(0).standard_normal(_POOL, np.float32)


def seeded(kind: Tensor, draw: Draw, position: int, readers: Sequence[Node]) -> Any:
    """`readers` are the operators that will run, since some integers would crash them."""
    random = np.random.default_rng([position, draw.number, int(draw.scale * 1000), draw.positive])
    start, shape = int(random.integers(_POOL)), shape_of(kind)
    values = _normal(kind.elements // _POOL + 2)[start : start + kind.elements]
    values = (np.abs(values) + 0.01 if draw.positive else values) * np.float32(draw.scale)
    exact = draw.exact[: values.size // 2]
    values[random.choice(values.size, len(exact), replace=False)] = exact
    dtype = np.dtype(kind.dtype)
    if dtype.kind in "iu":
        values = _integers(values.astype(np.float64), dtype, readers, random)
    with np.errstate(over="ignore"):
        values = values > 0 if dtype.kind == "b" else values
        return values.astype(dtype, copy=False).reshape(shape)


def blind(kind: Tensor, position: int) -> Any:
    """For a model whose operators are not known. Its wide integers may be indices."""
    values = seeded(kind, Draw(4 if kind.dtype.endswith("int8") else 1), position, ())
    return values % 2 if values.dtype.kind in "iu" and values.itemsize > 1 else values


def _integers(values: Array, dtype: Any, readers: Sequence[Node], random: Any) -> Any:
    indexing = [node for node in readers if ops.meaning(node) in _INDEXING]
    if indexing and dtype.itemsize > 1:
        return random.integers(0, min(map(_rows, indexing)), values.size)
    limits = np.iinfo(dtype)
    steps = np.round(values * _STEPS_IN_A_UNIT) + (128 if dtype == np.uint8 else 0)
    if any(ops.meaning(n) in _DIVIDING and "int" in n.type.dtype for n in readers):
        steps[steps == 0] = 1
    return np.clip(steps, limits.min, limits.max)


def _rows(node: Node) -> int:
    shape, axis = shape_of(node.inputs[0].type), node.attrs.get("axis")
    if ops.meaning(node) == "one_hot":
        return int(node.attrs.get("depth", 2))
    return shape[axis] if isinstance(axis, int) else min(shape, default=1)
