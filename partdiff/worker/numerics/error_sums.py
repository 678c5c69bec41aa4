"""The difference between two tensors, summed over any number of samples."""

from __future__ import annotations

import math
from typing import Optional

import numpy as np

from partdiff.worker.numerics.arrays import Array

_MASKED, _MASKED_IN_HALF = -1e8, -9e3
"""Attention hides a position by adding a huge negative number, or one that float16 can hold."""


class ErrorSum:
    def __init__(self) -> None:
        self.is_finite = True
        """False once one side has had NaN or infinity where the other has not."""
        self._noise = self._expected = self._actual = self._product = 0.0
        self._gap = self._largest = 0.0

    def add(self, expected: Array, actual: Array) -> ErrorSum:
        """The arrays have their elements in one order."""
        ours, theirs = (np.asarray(each, np.float64).ravel() for each in (expected, actual))
        if not (np.isfinite(ours).all() and np.isfinite(theirs).all() and (ours > _MASKED).all()):
            alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            skipped = (alike & ~np.isfinite(ours)) | (ours <= _MASKED) & (theirs <= _MASKED_IN_HALF)
            finite = np.isfinite(ours) & np.isfinite(theirs)
            self.is_finite = self.is_finite and bool((finite | skipped).all())
            ours, theirs = ours[finite & ~skipped], theirs[finite & ~skipped]
        gaps = ours - theirs
        self._noise += _dot(gaps, gaps)
        self._expected += _dot(ours, ours)
        self._actual += _dot(theirs, theirs)
        self._product += _dot(ours, theirs)
        self._gap = max(self._gap, _magnitude(gaps))
        self._largest = max(self._largest, _magnitude(ours), _magnitude(theirs))
        return self

    def relative(self, signal: Optional[ErrorSum] = None) -> float:
        """The RMS of the difference, over that of what was expected here or in `signal`."""
        if not self.is_finite:
            return math.inf
        if not self._noise:
            return 0.0
        return math.sqrt(self._noise / ((signal or self)._expected or self._noise))

    @property
    def largest(self) -> Optional[float]:
        """The largest difference over the largest magnitude. None if only one side is finite."""
        return self._gap / (self._largest or 1) if self.is_finite else None

    @property
    def cosine(self) -> float:
        norms = math.sqrt(self._expected) * math.sqrt(self._actual)
        if not self._noise or not norms:
            return float(not self._noise)
        return min(max(self._product / norms, -1.0), 1.0)


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i", first, second))  # np.dot would start a thread for each core


def _magnitude(array: Array) -> float:
    return max(float(array.max(initial=0)), -float(array.min(initial=0)))
