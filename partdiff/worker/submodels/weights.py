"""Random values in place of a model's own."""

from __future__ import annotations

import re
from typing import Any, Iterable

import numpy as np

_TRAINED = re.compile("conv(?!ert)|dense|gemm|matmul|einsum|norm|bias|lstm|gru|rnn|prelu", re.I)
_RESIZING = re.compile("resize|upsampl", re.I)
_BIASED = re.compile(r"quantize|\badd\b", re.I)
_MOST_SIZES = 16


class Scrambler:
    def __init__(self) -> None:
        self.kept = 0
        self._random = np.random.default_rng(0)

    def __call__(self, array: Any, readers: Iterable[str]) -> Any:
        """`readers` are the operators that take this constant."""
        if array.dtype.kind in "OSU":
            return np.array([f"s{n}" for n in range(array.size)], object).reshape(array.shape)
        if _is_setting(array, " ".join(readers)):
            self.kept += bool(array.size)
            return array
        if array.dtype.kind in "biu":  # within the same range, as they may be indices
            low, high = int(array.min()), int(array.max())
            return self._random.integers(low, high, array.shape, endpoint=True).astype(array.dtype)
        values = self._random.uniform(0.1, 1, array.shape)
        if array.astype("float32").min() < 0:  # a variance or a scale must stay positive
            values *= self._random.choice([-1, 1], array.shape)
        return values.astype(array.dtype)


def _is_setting(array: Any, readers: str) -> bool:
    """Such as a bound, a zero point, a shape or an axis: an operator's meaning depends on it."""
    if array.ndim == 0 or array.size == 0 or (array.size > 1 and (array == array.flat[0]).all()):
        return True
    if _TRAINED.search(readers) or array.size > _MOST_SIZES:
        return False
    sizes = array.dtype in ("int32", "int64") and not (array.size > 1 and _BIASED.search(readers))
    return sizes or array.size == 1 or (array.ndim == 1 and bool(_RESIZING.search(readers)))
