"""Pooling and resampling."""

from __future__ import annotations

import math
from typing import Any, Dict, List

import numpy as np
from tvm import relay

from partdiff.worker.relay.importers.onnx_mends.call import Call


def pool(call: Call) -> Any:
    attrs = _dilated_padding(call)
    result = call.stock(**attrs)
    if call.opset < 22 or not call.attrs.get("ceil_mode"):
        return result
    sizes = _pooled_sizes(call, drop_late_window=True)
    if sizes == _pooled_sizes(call, drop_late_window=False):
        return result
    call.mended("no window starts in the padding")
    axes = list(range(2, 2 + len(sizes)))
    return relay.strided_slice(result, [0] * len(sizes), sizes, [1] * len(sizes), axes)


def lp_pool(call: Call) -> Any:
    odd = call.attrs.get("p", 2) % 2
    if not (odd or "dilations" in call.attrs or call.attrs.get("ceil_mode")):
        return call.stock()
    call.mended("dilations, ceil_mode and odd powers")
    attrs = _dilated_padding(call)
    attrs.update(dilations=None, dilation=call.attrs.get("dilations"), ceil_mode=None)
    if call.attrs.get("ceil_mode") and "pads" not in attrs:
        sizes = _pooled_sizes(call, drop_late_window=True)
        pads = list(call.attrs.get("pads", [0, 0] * len(sizes)))
        for axis, (size, span, stride) in enumerate(zip(sizes, _spans(call), _strides(call))):
            reach = (size - 1) * stride + span - pads[axis] - call.size(2 + axis)
            pads[len(sizes) + axis] = max(reach, 0)
        attrs["pads"] = tuple(pads)
    return call.stock([relay.abs(call.inputs[0]) if odd else call.inputs[0]], **attrs)


def _spans(call: Call) -> List[int]:
    kernel = call.attrs["kernel_shape"]
    dilations = call.attrs.get("dilations", [1] * len(kernel))
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations)]


def _strides(call: Call) -> List[int]:
    return list(call.attrs.get("strides", [1] * len(call.attrs["kernel_shape"])))


def _dilated_padding(call: Call) -> Dict[str, Any]:
    """TVM works out SAME padding as if the window were not dilated."""
    mode = call.attrs.get("auto_pad", b"")
    if not mode.startswith(b"SAME") or _spans(call) == list(call.attrs["kernel_shape"]):
        return {}
    call.mended("SAME padding with dilations")
    totals = [
        max(span - (call.size(2 + axis) % stride or stride), 0)
        for axis, (span, stride) in enumerate(zip(_spans(call), _strides(call)))
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return {"auto_pad": None, "pads": tuple(less + more if mode == b"SAME_UPPER" else more + less)}


def _pooled_sizes(call: Call, *, drop_late_window: bool) -> List[int]:
    spans, sizes = _spans(call), []
    pads = call.attrs.get("pads", [0, 0] * len(spans))
    for axis, (span, stride) in enumerate(zip(spans, _strides(call))):
        extent = call.size(2 + axis) + pads[axis]
        last = math.ceil((extent + pads[len(spans) + axis] - span) / stride)
        sizes.append(last if drop_late_window and last * stride >= extent else last + 1)
    return sizes


def resize(call: Call) -> Any:
    if call.opset < 18:
        return call.stock()
    attrs, old = call.attrs, call.shape()
    policy = attrs.get("keep_aspect_ratio_policy", b"stretch")
    symmetric = attrs.get("coordinate_transformation_mode") == b"half_pixel_symmetric"
    smooths = attrs.get("antialias") and attrs.get("mode", b"nearest") != b"nearest"
    if "axes" not in attrs and policy == b"stretch" and not symmetric and not smooths:
        return call.stock()
    call.mended("axes, keep_aspect_ratio_policy and half_pixel_symmetric")
    axes = [axis % len(old) for axis in attrs.get("axes", range(len(old)))]
    before = [old[axis] or 1 if axis == 0 else call.size(axis) for axis in axes]
    exact = call.values(3) or [np.float32(s) * n for s, n in zip(call.values(2), before)]
    after = [int(size) for size in exact]
    if policy != b"stretch" and call.values(3):
        scale = (min if policy == b"not_larger" else max)(n / o for n, o in zip(after, before))
        exact = [scale * size for size in before]
        after = [int(size + 0.5) for size in exact]
    if smooths and any(new < size for new, size in zip(after, before)):
        call.inexact("without its antialiasing")
    if any(abs(size - whole) > 1e-4 for size, whole in zip(exact, after)):
        call.inexact("with its scale rounded to whole pixels")
    sizes = _spread([size or 1 for size in old], axes, after)
    roi, corners = None, call.values(1)
    if corners:
        starts = _spread([0.0] * len(old), axes, corners)
        roi = relay.const(starts + _spread([1.0] * len(old), axes, corners[len(axes) :]), "float32")
    mode = {"coordinate_transformation_mode": b"half_pixel"} if symmetric else {}
    return call.stock([call.inputs[0], roi, None, relay.const(sizes, "int64")], 0, **mode)


def _spread(defaults: List[Any], axes: List[int], values: List[Any]) -> List[Any]:
    placed = dict(zip(axes, values))
    return [placed.get(axis, default) for axis, default in enumerate(defaults)]


def grid_sample(call: Call) -> Any:
    if call.opset < 20:
        return call.stock()
    call.mended("the modes' new names, and volumes")
    mode = call.attrs.get("mode", b"linear").decode()
    rank = len(call.shape())
    return relay.image.grid_sample(
        call.inputs[0],
        relay.transpose(call.inputs[1], [0, rank - 1, *range(1, rank - 1)]),
        {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode),
        "NCDHW" if rank == 5 else "NCHW",
        call.attrs.get("padding_mode", b"zeros").decode(),
        bool(call.attrs.get("align_corners")),
    )


def roi_align(call: Call) -> Any:
    mode = call.attrs.get("coordinate_transformation_mode", b"half_pixel")
    if call.opset < 16 or mode != b"half_pixel":
        return call.stock()
    call.mended("half_pixel")
    call.inexact("with each region widened to at least one pixel")
    shift = relay.const(0.5 / call.attrs.get("spatial_scale", 1.0), call.dtype(1))
    return call.stock([call.inputs[0], call.inputs[1] - shift, call.inputs[2]])
