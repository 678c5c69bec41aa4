"""How closely two files' outputs agree over many samples, in the files' own runtimes."""

from __future__ import annotations

import math
from typing import Any, List, Optional

import numpy as np

from partdiff.snapshot.verification import NOT_FINITE, OutputAgreement
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.error_sums import ErrorSum


class OutputTally:
    """Of one pair of outputs."""

    def __init__(self, left: str, right: str) -> None:
        self._result = OutputAgreement(left, right)
        self.total = ErrorSum()
        self.errors: List[float] = []
        """The relative error on each sample."""
        self._names: List[str] = []
        self._cosines: List[float] = []
        self._same_classes = self._classes = 0

    def add(self, sample: str, expected: Array, actual: Array) -> None:
        """Both hold real values in one layout, unless their shapes differ."""
        error, cosine, reason = math.inf, 0.0, ""
        if expected.shape != actual.shape:
            reason = f"the shapes are {list(expected.shape)} and {list(actual.shape)}"
        elif np.isnan(expected).any() and np.isnan(actual).any():
            reason = "both of them give NaN"
        else:
            own = ErrorSum().add(expected, actual)
            error, cosine, reason = own.relative(), own.cosine, "" if own.is_finite else NOT_FINITE
            self.total.add(expected, actual)
            self._count_classes(expected, actual)
        self._result.reason = self._result.reason or reason
        self._names.append(sample)
        self.errors.append(error)
        self._cosines.append(cosine)

    def result(self) -> OutputAgreement:
        found = self._result
        found.worst_sample = self._names[int(np.argmax(self.errors))]
        if found.reason:
            return found
        found.error = self.total.relative()
        found.snr_db, found.lowest_snr_db = _decibels(found.error), _decibels(max(self.errors))
        found.cosine, found.lowest_cosine = float(np.mean(self._cosines)), min(self._cosines)
        found.lowest_cosine_sample = self._names[int(np.argmin(self._cosines))]
        found.top1 = self._same_classes / self._classes if self._classes else None
        return found

    def _count_classes(self, expected: Array, actual: Array) -> None:
        ours, theirs = _classes(expected), _classes(actual)
        if ours is not None and theirs is not None and ours.shape == theirs.shape:
            self._same_classes += int(np.count_nonzero(ours == theirs))
            self._classes += ours.size


def _classes(output: Array) -> Optional[Any]:
    """The highest score along the last axis. An image has none, and integers are classes."""
    if output.dtype.kind != "f":
        return output
    while output.ndim > 2 and output.shape[-1] == 1:
        output = output[..., 0]
    is_image = sum(size > 1 for size in output.shape[1:]) > 1 and output.ndim > 3
    if is_image or not output.ndim or output.shape[-1] < 2:
        return None
    return np.asarray(output.argmax(axis=-1))


def _decibels(error: float) -> Optional[float]:
    return -20 * math.log10(error) + 0.0 if error else None
