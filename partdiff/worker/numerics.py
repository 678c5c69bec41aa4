"""Seeded inputs, and the judgement of two sets of outputs."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from partdiff.snapshot import Numerics

# Reordering a deep network's float32 sums moves results by about 1e-6 of their magnitude.
TOLERANCE = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-9}


def seeded_input(shape: Sequence[int], dtype: str, position: int) -> Any:
    generator = np.random.default_rng(position)
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return np.asarray(generator.standard_normal(shape)).astype(kind)
    if kind.kind in "iu" and kind.itemsize == 1:
        limits = np.iinfo(kind)
        return np.asarray(generator.integers(limits.min, limits.max + 1, shape)).astype(kind)
    return np.asarray(generator.integers(0, 2, shape)).astype(kind)  # may be used as indices


def judge(expected: Sequence[Any], actual: Sequence[Any]) -> Numerics:
    if [(e.shape, e.dtype) for e in expected] != [(a.shape, a.dtype) for a in actual]:
        return Numerics("different", reason="the outputs' shapes or types changed")
    if not all(np.isfinite(output).all() for output in expected):
        return Numerics("not-run", reason="the original gives NaN or infinity on random input")
    if not all(np.isfinite(output).all() for output in actual):
        return Numerics("different", reason="the rewrite gives NaN or infinity")
    worst, worst_relative, equal = 0.0, 0.0, True
    for before, after in zip(expected, actual):
        reference = before.astype(np.float64)
        error = float(np.abs(reference - after.astype(np.float64)).max(initial=0))
        relative = error / max(float(np.abs(reference).max(initial=0)), 1e-30)
        equal = equal and relative <= TOLERANCE.get(str(before.dtype), 0.0)
        worst, worst_relative = max(worst, error), max(worst_relative, relative)
    if equal and not any(output.any() for output in expected):
        return Numerics("not-run", reason="the original gives only zeros on random input")
    return Numerics("equal" if equal else "different", worst, worst_relative)
