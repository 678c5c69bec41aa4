"""Resize. TVM keeps only the result's spatial sizes, and derives the scales from them again."""

from __future__ import annotations

from typing import Any, Dict, NamedTuple, Tuple

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.sampling import Taps, taps
from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_TRANSFORM = "coordinate_transformation_mode"
_CROPS_IMAGES = "crops only images and volumes"
_SINCE_18 = ("axes", "keep_aspect_ratio_policy", "antialias")


class _Axis(NamedTuple):
    old: int
    new: int
    scale: float
    roi: Tuple[float, float]


@workaround("Resize", "Upsample")
def resize(site: NodeSite) -> Results:
    refusal, attrs = _refusal(site), site.attrs
    stretches = attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if refusal:
        site.refuses(refusal, "")
    elif "axes" in attrs or attrs.get("antialias") or not stretches:
        site.misreads("ignores axes, antialias and keep_aspect_ratio_policy", "")
    elif not site.input(3) and not site.is_constant(2 if site.opset > 10 else 1):
        site.remainder = "" if "scales" in attrs else "rounds a scale to whole pixels"
    axes = _axes(site)
    if attrs.get(_TRANSFORM) == "align_corners" and not all(map(_is_whole, axes.values())):
        site.remainder = "aligns the corners of whole pixels as onnxruntime does, unlike ONNX"
    between_ends = attrs.get(_TRANSFORM) in ("align_corners", "tf_crop_and_resize")
    collapses = between_ends and any(along.new == 1 for along in axes.values())
    refusal = refusal or ("divides by zero for a single pixel" if collapses else "")
    right = {axis: taps(*along, _as_specified(site, along)) for axis, along in axes.items()}
    plain = (
        not collapses
        and refusal != _CROPS_IMAGES
        and 3 <= len(site.shape()) <= 5
        and all(
            axis >= 2 and right[axis].like(_in_tvm(site, along), along.old)
            for axis, along in axes.items()
        )
    )
    in_order = attrs.get("axes", list(range(len(site.shape())))) == list(range(len(site.shape())))
    if plain and in_order and not refusal and (stretches or _same_sizes(site, axes)):
        return None
    restated = _restated(site, axes) if plain and site.opset > 10 else None
    cure = "give sizes or scales for all axes" if restated else "gather and weigh the elements"
    if refusal:
        site.refuses(refusal, cure)
    elif plain:
        site.misreads("ignores axes and keep_aspect_ratio_policy", cure)
    elif min(axes, default=2) < 2:
        site.misreads("resizes only the spatial axes", cure)
    else:
        site.misreads("samples at other positions or with other weights", cure)
    return restated or _gathered(site, right)


def _is_whole(along: _Axis) -> bool:
    return abs(along.old * along.scale - along.new) < 1e-3


def _refusal(site: NodeSite) -> str:
    rank = len(site.shape())
    if site.op == "Upsample":
        if rank != 4 and not (site.relay and rank == 5):
            return "takes only images"
        return "" if site.relay or "scales" in site.attrs else "needs the scales as an attribute"
    if not 3 <= rank <= 5:
        return "takes only three to five dimensions"
    if site.relay and rank == 3 and site.attrs.get(_TRANSFORM) == "tf_crop_and_resize":
        return _CROPS_IMAGES
    if site.attrs.get(_TRANSFORM) == "half_pixel_symmetric":
        return "cannot compile half_pixel_symmetric"
    if len(site.attrs.get("axes", range(rank))) != rank:
        return "does not know its axes"
    if not site.relay and site.opset < 11:
        return "takes the scales of opset 10 for a region"
    return "" if site.relay or not (site.input(2) and site.input(3)) else "rejects empty scales"


def _axes(site: NodeSite) -> Dict[int, _Axis]:
    """Those that change."""
    shape, modern = site.shape(), site.op == "Resize" and site.opset > 10
    axes = [axis % len(shape) for axis in site.attrs.get("axes", range(len(shape)))]
    sizes = site.values(3)
    scales = [] if sizes else site.attrs.get("scales") or site.values(2 if modern else 1)
    crops = site.attrs.get(_TRANSFORM) == "tf_crop_and_resize"
    roi = (site.values(1) if crops else []) or [0.0] * len(axes) + [1.0] * len(axes)
    if len(sizes or scales) != len(axes) or len(roi) != 2 * len(axes):
        raise NoEquivalentError("its sizes do not fit its axes")
    policy = site.attrs.get("keep_aspect_ratio_policy", "stretch")
    if sizes and policy != "stretch":
        ratios = [size / site.size(axis) for size, axis in zip(sizes, axes)]
        scales = [min(ratios) if policy == "not_larger" else max(ratios)] * len(axes)
        sizes = [int(scales[0] * site.size(axis) + 0.5) for axis in axes]
    found = {}
    for index, axis in enumerate(axes):
        part = roi[index], roi[index + len(axes)]
        unchanged = scales[index] == 1 if scales else shape[axis] in (sizes[index], None)
        if not unchanged or part != (0, 1):
            old = site.size(axis)
            new = sizes[index] if sizes else int(np.float32(scales[index]) * np.float32(old))
            if not 0 < new <= 1 << 20:
                raise NoEquivalentError(f"it makes an axis of {new} elements")
            found[axis] = _Axis(old, new, scales[index] if scales else new / old, part)
    return found


def _same_sizes(site: NodeSite, axes: Dict[int, _Axis]) -> bool:
    return not site.input(3) or site.values(3) == _sizes(site, axes)


def _sizes(site: NodeSite, axes: Dict[int, _Axis]) -> Any:
    return [axes[axis].new if axis in axes else size for axis, size in enumerate(site.shape())]


def _as_specified(site: NodeSite, along: _Axis) -> Dict[str, Any]:
    if site.op == "Resize" and site.opset > 10:
        return site.attrs
    rounding = "ceil" if along.scale < 1 else "floor"
    return {**site.attrs, _TRANSFORM: "asymmetric", "nearest_mode": rounding}


def _in_tvm(site: NodeSite, along: _Axis) -> Taps:
    attrs = {**_as_specified(site, along), "antialias": 0}
    whole = along.new % along.old == 0 and len(site.shape()) == 4
    if site.opset < 11 or (site.relay and whole and attrs.get(_TRANSFORM) == "asymmetric"):
        attrs["nearest_mode"] = "floor"
    if site.op == "Upsample" and not site.relay:
        attrs["nearest_mode"] = "round_prefer_ceil"
    new = int(along.old * along.scale + 0.5) if site.relay and site.op == "Upsample" else along.new
    return taps(along.old, new, new / along.old, along.roi, attrs)


def _restated(site: NodeSite, axes: Dict[int, _Axis]) -> Results:
    """The same Resize without what is new since opset 18, if the result's sizes can be given."""
    every = [axes.get(axis, _Axis(1, 1, 1, (0, 1))) for axis in range(len(site.shape()))]
    attrs: Dict[str, Any] = dict.fromkeys(_SINCE_18)
    if site.attrs.get(_TRANSFORM) == "half_pixel_symmetric":
        attrs[_TRANSFORM] = "half_pixel"
    roi: Any = None if site.opset > 12 else site.input(1)
    if site.attrs.get(_TRANSFORM) == "tf_crop_and_resize":
        roi = np.array([along.roi for along in every], "float32").T.reshape(-1)
    scales = np.array([along.new / along.old for along in every], "float32")
    if all(float(scale) * along.old == along.new for scale, along in zip(scales, every)):
        return site.again(site.input(0), roi, scales, **attrs)
    if site.opset < 13 or None in _sizes(site, axes):
        return None
    return site.again(site.input(0), roi, None, _sizes(site, axes), **attrs)


def _gathered(site: NodeSite, axes: Dict[int, Taps]) -> Operand:
    data, outside = site.input(0), np.False_
    for axis, (indices, weights, beyond) in axes.items():
        after = [1] * (len(site.shape()) - axis - 1)
        outside = outside | beyond.reshape(-1, *after)
        if indices.shape[1] == 1:
            data = site.add("Gather", data, indices[:, 0], axis=axis)
            continue
        if site.dtype().kind != "f":
            raise NoEquivalentError("it interpolates integers")
        factors = weights.reshape(*weights.shape, *after).astype(site.dtype())
        terms = site.add("Mul", site.add("Gather", data, indices, axis=axis), factors)
        data = site.add("ReduceSum", terms, axes=[axis + 1], keepdims=0)
    if outside.any():
        return site.add("Where", outside, site.attrs.get("extrapolation_value", 0.0), data)
    return data
