"""Whether two tensors are roughly the same, by their largest values.

That is enough to find candidates, and to follow an error along a network. It is not enough for
"equal", for which `checker` judges each element by its own size.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from partdiff.snapshot import Node, Numerics, ops
from partdiff.worker.numerics.arrays import Array

# Of the largest magnitude. GELU by tanh is 1e-4 from GELU by erf.
TOLERANCE = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-9}
_SAMPLE = 256
_EXPONENTIAL = ("exp", "softmax", "sigmoid", "power")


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
    most_rounded: float = 0.25
    """The share of them that may. A wrong zero point moves them all."""
    tolerance: float = 0.0
    """If that is more than the type's own."""


WHOLE = Leeway(tolerance=1e-3)
"""For a run from end to end, in which errors add up."""


class Agreement(NamedTuple):
    holds: bool
    error: Optional[float]
    """The largest difference over the largest magnitude. None if only one side is finite."""
    allowed: float = 0.0
    """The largest difference that would have passed."""
    gap: float = 0.0


def magnitude(array: Array) -> float:
    """Of the finite elements."""
    largest = max(float(array.max(initial=0)), -float(array.min(initial=0)))
    return largest if np.isfinite(largest) else magnitude(array[np.isfinite(array)])


def agreement(ours: Array, theirs: Array, leeway: Leeway) -> Agreement:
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
        few = np.count_nonzero(gaps) <= max(leeway.most_rounded * gaps.size, 2)
        return Agreement(gap <= leeway.steps and bool(few), gap / largest, leeway.steps, gap)
    tolerance = max(tolerance, leeway.tolerance)
    allowed = max(tolerance * largest, min(leeway.noise, leeway.most_noise * largest))
    return Agreement(gap <= allowed, gap / largest, allowed, gap)


def leeway_of(made: Sequence[Tuple[Node, Any]], scale: float) -> Leeway:
    """From the operators on the way to a result, each with its tensor, on inputs of one scale."""
    peak = max((magnitude(array) for _, array in made if array.dtype == np.float32), default=0.0)
    powers = [array for node, array in made if ops.meaning(node) in _EXPONENTIAL]
    return Leeway(
        noise=4 * float(np.finfo(np.float32).eps) * peak,
        most_noise=min(max(0.01, scale * 1e-6), 0.25),
        overflow=scale > 1 and any(np.isinf(each).any() or not each.all() for each in powers),
        steps=int(any(ops.is_quantized(node) for node, _ in made)),
    )


def judge(expected: Sequence[Array], actual: Sequence[Array]) -> Numerics:
    """For two lists of outputs from another runtime, which shows nothing else of a model."""
    if [(e.shape, e.dtype) for e in expected] != [(a.shape, a.dtype) for a in actual]:
        return Numerics("different", reason="the outputs' shapes or types changed")
    if not all(np.isfinite(output).all() for output in expected):
        return Numerics("not-run", reason="the original gives NaN or infinity on random input")
    found = [agreement(*both, Leeway(tolerance=1e-4)) for both in zip(expected, actual)]
    if any(each.error is None for each in found):
        return Numerics("different", reason="the rewrite gives NaN or infinity")
    equal = all(each.holds for each in found)
    if equal and not any(output.any() for output in expected):
        return Numerics("not-run", reason="the original gives only zeros on random input")
    gap, error = max(each.gap for each in found), max(each.error or 0.0 for each in found)
    return Numerics("equal" if equal else "different", gap, error)


def sample_of(array: Array) -> Any:
    """A few elements from all over it."""
    return array.flat[:: array.size // _SAMPLE | 1]


def varies(first: Array, second: Array, allowed: float) -> bool:
    """Whether two results of one fragment differ by far more than would pass as equal."""
    with np.errstate(all="ignore"):
        return magnitude(np.asarray(first.astype(np.float64) - second)) > 10 * allowed
