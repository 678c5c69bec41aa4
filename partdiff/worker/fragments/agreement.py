"""Whether two tensors are the same, but for rounding."""

from __future__ import annotations

from typing import Any, NamedTuple, Optional

import numpy as np

# Of the largest magnitude. GELU by tanh is 1e-4 from GELU by erf.
TOLERANCE = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-9}
# Exporters round what they fold, and TensorFlow raises a batch norm's epsilon to 1.001e-5.
_WITH_WEIGHTS = 1e-4
# Rounding is as often up as down, and rarely matters. A wrong zero point moves every element.
_MOST_ROUNDED = 0.25


class Leeway(NamedTuple):
    """What the way to a result excuses."""

    noise: float = 0.0
    """The rounding error of the largest intermediate result, which a difference may inherit."""
    most_noise: float = 0.01
    """As a share of the result's largest magnitude."""
    overflow: bool = False
    """An exponential left the type's range, so only finite elements count."""
    steps: int = 0
    """By how much integers may differ."""
    weights: bool = False


class Agreement(NamedTuple):
    holds: bool
    error: Optional[float]
    """The largest difference over the largest magnitude. None if only one side is finite."""
    allowed: float = 0.0
    """The largest difference that would have passed."""


def magnitude(array: Any) -> float:
    """Of the finite elements."""
    largest = max(float(array.max(initial=0)), -float(array.min(initial=0)))
    return largest if np.isfinite(largest) else magnitude(array[np.isfinite(array)])


def agreement(ours: Any, theirs: Any, leeway: Leeway) -> Agreement:
    """The arrays have one shape."""
    exact = ours.dtype.kind in "iub" and theirs.dtype.kind in "iub"
    tolerance = max(TOLERANCE.get(str(each.dtype), 0.0) for each in (ours, theirs))
    if not ours.dtype == theirs.dtype == np.float32:
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    with np.errstate(all="ignore"):
        gaps = np.abs(ours - theirs)
    gap = float(gaps.max(initial=0))
    if not np.isfinite(gap):
        finite = np.isfinite(ours) & np.isfinite(theirs)
        alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        if not leeway.overflow and not (finite | alike).all():
            return Agreement(False, None)
        ours, theirs = ours[finite], theirs[finite]
        gap = float(np.abs(ours.astype(np.float64) - theirs).max(initial=0))
    largest = max(magnitude(ours), magnitude(theirs), 1e-30)
    if exact:
        few = np.count_nonzero(gaps) <= max(_MOST_ROUNDED * gaps.size, 2)
        return Agreement(gap <= leeway.steps and bool(few), gap / largest, leeway.steps)
    tolerance = max(tolerance, _WITH_WEIGHTS * leeway.weights)
    allowed = max(tolerance * largest, min(leeway.noise, leeway.most_noise * largest))
    return Agreement(gap <= allowed, gap / largest, allowed)


def varies(first: Any, second: Any, allowed: float) -> bool:
    """Whether two results of one fragment differ by far more than would pass as equal."""
    with np.errstate(all="ignore"):
        return magnitude(np.asarray(first.astype(np.float64) - second)) > 10 * allowed
