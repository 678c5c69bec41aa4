"""The operators that only move data, as ONNX nodes."""

from __future__ import annotations

from typing import Any, Dict, Sequence

import numpy as np

from partdiff.worker.writing import UnwritableError
from partdiff.worker.writing.onnx_builder import Builder, ints, setting, spells
from partdiff.worker.writing.values import Value


@spells("reshape", "reshape_like", "flatten")
def _reshape(b: Builder, value: Value) -> Any:
    sizes = [-1 if size is None else size for size in value.type.shape]
    if b.open_batch and sizes[:1] == [1] and value.operands[0].type.shape[:1] == (1,):
        sizes[0] = -1
    return b.node("Reshape", value.operands[0], shape=ints(sizes))


@spells("nn.batch_flatten")
def _flatten(b: Builder, value: Value) -> Any:
    return b.node("Flatten", *value.operands, axis=1)


@spells("squeeze")
def _squeeze(b: Builder, value: Value) -> Any:
    axes = value.attrs["axis"]
    return b.node(
        "Squeeze", *value.operands, axes=_positive(axes, value.operands[0]) if axes else None
    )


@spells("expand_dims")
def _expand_dims(b: Builder, value: Value) -> Any:
    axes, count = value.attrs["axis"], value.attrs.get("num_newaxis")
    if count is not None:
        first = axes % (len(value.operands[0].type.shape) + 1)
        axes = range(first, first + count)
    return b.node("Unsqueeze", *value.operands, axes=_positive(axes, value))


def _positive(axes: Sequence[int], value: Value) -> Any:
    return ints([axis % len(value.type.shape) for axis in axes])


@spells("transpose", "permute_dims")
def _transpose(b: Builder, value: Value) -> Any:
    axes = value.attrs["axes"] or range(len(value.type.shape))[::-1]
    return b.node("Transpose", *value.operands, perm=_positive(axes, value))


@spells("layout_transform")
def _layout_transform(b: Builder, value: Value) -> Any:
    source, target = value.attrs.get("src_layout"), value.attrs.get("dst_layout")
    if not source or not target or sorted(source) != sorted(target):
        raise UnwritableError("ONNX has no such layout transform")
    return b.node("Transpose", *value.operands, perm=[source.index(axis) for axis in target])


@spells("broadcast_to")
def _broadcast(b: Builder, value: Value) -> Any:
    return b.node("Expand", value.operands[0], shape=ints([n or 1 for n in value.type.shape]))


@spells("concatenate", "concat")
def _concatenate(b: Builder, value: Value) -> Any:
    return b.node("Concat", *value.operands, axis=value.attrs["axis"] % len(value.type.shape))


@spells("split")
def _split(b: Builder, value: Value) -> Any:
    axis = value.attrs["axis"] % len(value.type.shape)
    whole, cuts = value.operands[0].type.shape[axis], value.attrs["indices_or_sections"]
    if whole is None:
        raise UnwritableError("partdiff cannot write a split of a symbolic size")
    edges = [0, *cuts, whole] if isinstance(cuts, list) else np.linspace(0, whole, cuts + 1)
    sizes, data = ints(np.diff(edges)), b.tensor(value.operands[0])
    key = id(data), axis, tuple(sizes)
    if key not in b.splits:
        b.splits[key] = b.node("Split", data, results=len(sizes), axis=axis, split=sizes).producer()
    return b.splits[key].outputs[value.position]


@spells("strided_slice")
def _slice(b: Builder, value: Value) -> Any:
    begin, end = ints(setting(value, "begin", 2)), ints(setting(value, "end", 3))
    axes = setting(value, "axes", 1) or range(len(begin))
    steps = value.attrs.get("strides") or [each.array for each in value.operands[4:]] or [1]
    steps = np.broadcast_to(ints(steps), begin.shape)
    if value.attrs.get("slice_mode") == "size":
        end = np.where(end < 0, np.iinfo(np.int64).max, begin + end)
    stepped = steps if (steps != 1).any() else None
    return b.node(
        "Slice", value.operands[0], starts=begin, ends=end, axes=ints(axes), steps=stepped
    )


@spells("take")
def _take(b: Builder, value: Value) -> Any:
    if value.attrs["axis"] is None or value.attrs.get("batch_dims"):
        raise UnwritableError("ONNX's Gather needs one axis")
    return b.node("Gather", *value.operands, axis=value.attrs["axis"])


@spells("gather", "gather_elements")
def _gather(b: Builder, value: Value) -> Any:
    return b.node("GatherElements", *value.operands, axis=value.attrs["axis"])


@spells("nn.pad")
def _pad(b: Builder, value: Value) -> Any:
    pads = np.reshape(value.attrs["pad_width"], (-1, 2)).T
    filling = np.array(setting(value, "pad_value", 1), value.type.dtype)
    mode = {"replicate": "edge", "circular": "wrap"}.get(
        value.attrs["pad_mode"], value.attrs["pad_mode"]
    )
    settings: Dict[str, Any] = {"constant_value" if b.opset >= 11 else "value": filling}
    return b.node("Pad", value.operands[0], pads=ints(pads), mode=mode, **settings)


@spells("image.resize2d", "nn.upsampling")
def _resize(b: Builder, value: Value) -> Any:
    attrs, before, after = value.attrs, value.operands[0].type.shape, value.type.shape
    mode = {"nearest_neighbor": "nearest", "bilinear": "linear"}.get(
        attrs["method"], attrs["method"]
    )
    corners = "align_corners" if attrs.get("align_corners") else "asymmetric"
    coordinates = attrs.get("coordinate_transformation_mode", corners)
    rounding = attrs.get("rounding_method") or (
        "round" if coordinates == "align_corners" else "floor"
    )
    sizes = ints(after) if None not in after else None
    scales = np.array(
        [1, 1, *((new or 1) / (old or 1) for old, new in zip(before[2:], after[2:]))], "f"
    )
    whole = sizes is None or not (scales % 1).any()
    return b.node(
        "Resize",
        value.operands[0],
        roi=np.zeros(0, "f") if b.opset < 13 else None,
        scales=scales if whole else np.zeros(0, "f") if b.opset < 13 else None,
        sizes=None if whole else sizes,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding.replace("round", "round_prefer_ceil")
        if rounding == "round"
        else rounding,
    )
