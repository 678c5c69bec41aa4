"""Which elements a Resize reads along one axis, and with what weights."""

from __future__ import annotations

import math
from typing import Any, Dict, NamedTuple, Tuple

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.site import NoEquivalentError


class Taps(NamedTuple):
    indices: Any
    """One row for each element of the result."""
    weights: Any
    outside: Any
    """The rows that get the extrapolation value."""

    def like(self, other: Taps, size: int) -> bool:
        signal = np.random.default_rng(0).random(size)
        left, right = ((signal[t.indices] * t.weights).sum(1) + t.outside for t in (self, other))
        return left.shape == right.shape and np.allclose(left, right, atol=1e-3)


def taps(old: int, new: int, scale: float, roi: Tuple[float, float], attrs: Dict[str, Any]) -> Taps:
    transform = attrs.get("coordinate_transformation_mode", "half_pixel")
    where = _coordinates(transform, old, new, scale, roi)
    outside = (transform == "tf_crop_and_resize") & ((where < 0) | (where > old - 1))
    mode = attrs.get("mode", "nearest")
    if mode == "nearest":
        where = where.round(4)  # a tie stays one, whatever the scale's last bit
        indices = {
            "floor": np.floor(where),
            "ceil": np.ceil(where),
            "round_prefer_ceil": np.floor(where + 0.5),
        }.get(attrs.get("nearest_mode", ""), np.ceil(where - 0.5))[:, None]
        weights = np.ones_like(indices)
    else:
        stretch = min(scale, 1) if attrs.get("antialias") else 1
        reach = math.ceil((2 if mode == "cubic" else 1) / stretch)
        indices = np.floor(where)[:, None] + np.arange(1 - reach, reach + 1)
        far = abs(indices - where[:, None]) * stretch
        weights = (
            _cubic(far, attrs.get("cubic_coeff_a", -0.75))
            if mode == "cubic"
            else 1 - far.clip(0, 1)
        )
        if attrs.get("exclude_outside"):
            weights = weights * ((indices >= 0) & (indices < old) | outside[:, None])
        weights = weights / weights.sum(1, keepdims=True)
    return Taps(indices.clip(0, old - 1).astype("int64"), weights, outside)


def _cubic(far: Any, a: float) -> Any:
    inner, outer = ((a + 2) * far - (a + 3)) * far * far + 1, a * (far - 1) * (far - 2) ** 2
    return np.where(far <= 1, inner, outer * (far < 2))


def _coordinates(transform: str, old: int, new: int, scale: float, roi: Tuple[float, float]) -> Any:
    x = np.arange(new, dtype="float64")
    centred, (start, end) = (x + 0.5) / scale - 0.5, roi
    share = x / (new - 1) if new > 1 else x
    formulas = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + old / 2 * (1 - new / (scale * old)),
        "pytorch_half_pixel": centred if new > 1 else x,
        "tf_half_pixel_for_nn": centred + 0.5,
        "asymmetric": x / scale,
        "align_corners": share * (old - 1),
        "tf_crop_and_resize": (start + (end - start) * (share if new > 1 else x + 0.5)) * (old - 1),
    }
    if transform not in formulas:
        raise NoEquivalentError(f"ONNX has no coordinate mode '{transform}'")
    return formulas[transform]
