"""The operators that only move data, as ONNX nodes.

TVM has numbers for all sizes, even where the file leaves them open. So each operator here that
takes a size is written to follow the open ones, as far as `extents.py` can tell how.
"""

from __future__ import annotations

from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from partdiff.snapshot import parts
from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx.builder import ValueWriter, ints, setting, spells
from partdiff.worker.emit.onnx.extents import Extent, Extents, is_open, reshaped
from partdiff.worker.emit.values import Value

_TO_THE_END = np.iinfo(np.int64).max


@spells("reshape", "reshape_like", "flatten")
def _reshape(b: ValueWriter, value: Value) -> ir.Value:
    data = b.tensor(value.operands[0])
    numbers = [-1 if size is None else size for size in value.type.shape]
    source = b.extents.of(data)
    if not source or not any(map(is_open, source)) or -1 in numbers:
        return b.add("Reshape", data, shape=ints(numbers))

    axes = b.axes_with(b.tensors_before(value))
    target = b.expected_extents(value) or reshaped(source, numbers, list(axes))
    shape = target and b.size_vector(_reshape_sizes(source, target, list(axes)), axes)
    if not shape:
        return b.add("Reshape", data, shape=ints(numbers))
    b.follows_sizes = True
    result = b.add("Reshape", data, shape=shape)
    b.extents.record(result, target)
    return result


def _reshape_sizes(source: Extents, target: Extents, readable: Extents) -> List[Union[int, Extent]]:
    """Uses Reshape's own 0, which keeps an axis, and -1, which takes what is left."""
    sizes: List[Union[int, Extent]] = list(target)
    unsettled = [axis for axis, extent in enumerate(target) if is_open(extent)]
    if len(unsettled) > 1:
        for axis in list(unsettled):
            if source[axis : axis + 1] == [target[axis]]:
                sizes[axis] = 0
                unsettled.remove(axis)
    if unsettled:
        hardest = min(unsettled, key=lambda axis: target[axis] in readable)
        sizes[hardest] = -1
    return sizes


@spells("nn.batch_flatten")
def _flatten(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("Flatten", *value.operands, axis=1)


@spells("squeeze")
def _squeeze(b: ValueWriter, value: Value) -> ir.Value:
    axes = value.attrs["axis"]
    return b.add(
        "Squeeze", *value.operands, axes=_positive(axes, value.operands[0]) if axes else None
    )


@spells("expand_dims")
def _expand_dims(b: ValueWriter, value: Value) -> ir.Value:
    axes, count = value.attrs["axis"], value.attrs.get("num_newaxis")
    if count is not None:
        first = axes % (len(value.operands[0].type.shape) + 1)
        axes = range(first, first + count)
    return b.add("Unsqueeze", *value.operands, axes=_positive(axes, value))


def _positive(axes: Sequence[int], value: Value) -> Any:
    return ints([axis % len(value.type.shape) for axis in axes])


@spells("transpose", "permute_dims")
def _transpose(b: ValueWriter, value: Value) -> ir.Value:
    axes = value.attrs["axes"] or range(len(value.type.shape))[::-1]
    return b.add("Transpose", *value.operands, perm=_positive(axes, value))


@spells("layout_transform")
def _layout_transform(b: ValueWriter, value: Value) -> ir.Value:
    source, target = value.attrs.get("src_layout"), value.attrs.get("dst_layout")
    if not source or not target or sorted(source) != sorted(target):
        raise UnwritableError("ONNX has no such layout transform")
    return b.add("Transpose", *value.operands, perm=[source.index(axis) for axis in target])


@spells("broadcast_to")
def _broadcast(b: ValueWriter, value: Value) -> ir.Value:
    data = b.tensor(value.operands[0])
    numbers = [size or 1 for size in value.type.shape]
    source = b.extents.of(data)
    if source is None:
        return b.add("Expand", data, shape=ints(numbers))

    axes = b.axes_with(b.tensors_before(value))
    source = [b.extents.fixed(1)] * (len(numbers) - len(source)) + source
    target = b.expected_extents(value)
    if target is None:
        target = []
        for own, size in zip(source, numbers):
            alike = [extent for extent in axes if extent[0] == size]
            alike.sort(key=target.count)  # a square image's second axis is its width
            target.append(own if own[0] == size else next(iter(alike), b.extents.fixed(size)))
    # To expand an axis to 1 leaves it as it is.
    sizes = [1 if own == new else new for own, new in zip(source, target)]
    shape = b.size_vector(sizes, axes)
    if shape is None:
        return b.add("Expand", data, shape=ints(numbers))
    result = b.add("Expand", data, shape=shape)
    b.extents.record(result, target)
    return result


@spells("concatenate", "concat")
def _concatenate(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("Concat", *value.operands, axis=value.attrs["axis"] % len(value.type.shape))


@spells("split")
def _split(b: ValueWriter, value: Value) -> ir.Value:
    axis = value.attrs["axis"] % len(value.type.shape)
    whole, cuts = value.operands[0].type.shape[axis], value.attrs["indices_or_sections"]
    if whole is None:
        raise UnwritableError("partdiff cannot write a split of a symbolic size")
    edges = [0, *cuts, whole] if isinstance(cuts, list) else np.linspace(0, whole, cuts + 1)
    sizes, data = ints(np.diff(edges)), b.tensor(value.operands[0])
    key = id(data), axis, tuple(sizes)
    if key not in b.splits:
        settings: Dict[str, Any] = {"split": sizes}
        if len(set(sizes)) == 1 and _is_open_axis(b, data, axis):  # equal parts need no sizes
            settings = {"num_outputs": len(sizes) if b.opset >= 18 else None}
            b.follows_sizes = True
        b.splits[key] = b.several(len(sizes), "Split", data, axis=axis, **settings)
    return b.splits[key][value.position]


def _is_open_axis(b: ValueWriter, tensor: ir.Value, axis: int) -> bool:
    extents = b.extents.of(tensor)
    return extents is not None and is_open(extents[axis])


@spells("strided_slice")
def _slice(b: ValueWriter, value: Value) -> ir.Value:
    data, shape = b.tensor(value.operands[0]), value.operands[0].type.shape
    begin, end = ints(setting(value, "begin", 2)), ints(setting(value, "end", 3))
    axes = setting(value, "axes", 1) or range(len(begin))
    steps = value.attrs.get("strides") or [each.array for each in value.operands[4:]] or [1]
    steps = np.broadcast_to(ints(steps), begin.shape)
    if value.attrs.get("slice_mode") == "size":
        end = np.where(end < 0, _TO_THE_END, begin + end)
    # The parts of a split operator trim its borders, so each bound keeps to the nearer border.
    is_part = bool(parts.shared_name(value.names))
    for position, axis in enumerate(axes):
        size = shape[axis]
        if size is None or steps[position] < 0 or not _is_open_axis(b, data, axis):
            continue
        if end[position] == size:
            end[position] = _TO_THE_END
            b.follows_sizes = True
        elif is_part and 2 * end[position] > size:
            end[position] -= size
            b.follows_sizes = True
        if is_part and 2 * begin[position] > size:
            begin[position] -= size
            b.follows_sizes = True
    stepped = steps if (steps != 1).any() else None
    return b.add("Slice", data, starts=begin, ends=end, axes=ints(axes), steps=stepped)


@spells("take")
def _take(b: ValueWriter, value: Value) -> ir.Value:
    if value.attrs["axis"] is None or value.attrs.get("batch_dims"):
        raise UnwritableError("ONNX's Gather needs one axis")
    return b.add("Gather", *value.operands, axis=value.attrs["axis"])


@spells("gather", "gather_elements")
def _gather(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("GatherElements", *value.operands, axis=value.attrs["axis"])


@spells("nn.pad")
def _pad(b: ValueWriter, value: Value) -> ir.Value:
    pads = np.reshape(value.attrs["pad_width"], (-1, 2)).T
    filling = np.array(setting(value, "pad_value", 1), value.type.dtype)
    mode = {"replicate": "edge", "circular": "wrap"}.get(
        value.attrs["pad_mode"], value.attrs["pad_mode"]
    )
    settings: Dict[str, Any] = {"constant_value" if b.opset >= 11 else "value": filling}
    return b.add("Pad", value.operands[0], pads=ints(pads), mode=mode, **settings)


@spells("nn.space_to_depth")
def _space_to_depth(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("SpaceToDepth", *value.operands, blocksize=value.attrs["block_size"])


@spells("nn.depth_to_space")
def _depth_to_space(b: ValueWriter, value: Value) -> ir.Value:
    mode = "CRD" if value.attrs["mode"] == "CRD" else None  # older opsets have only the default
    return b.add("DepthToSpace", *value.operands, blocksize=value.attrs["block_size"], mode=mode)


@spells("image.resize2d", "nn.upsampling")
def _resize(b: ValueWriter, value: Value) -> ir.Value:
    attrs, before, after = value.attrs, value.operands[0].type.shape, value.type.shape
    mode = {"nearest_neighbor": "nearest", "bilinear": "linear"}.get(
        attrs["method"], attrs["method"]
    )
    corners = "align_corners" if attrs.get("align_corners") else "asymmetric"
    coordinates = attrs.get("coordinate_transformation_mode", corners)
    rounding = attrs.get("rounding_method") or (
        "round" if coordinates == "align_corners" else "floor"
    )
    if rounding == "round":
        rounding = "round_prefer_ceil"
    ratios = [(new or 1) / (old or 1) for old, new in zip(before[2:], after[2:])]
    scales = np.array([1, 1, *ratios], "f")
    data, empty = b.tensor(value.operands[0]), np.zeros(0, "f") if b.opset < 13 else None
    sizes, extents = _resized_sizes(b, value, scales)
    result = b.add(
        "Resize",
        data,
        roi=empty,
        scales=scales if sizes is None else empty,
        sizes=sizes,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
    )
    if extents is not None:
        b.extents.record(result, extents)
    return result


def _resized_sizes(
    b: ValueWriter, value: Value, scales: NDArray[np.float32]
) -> Tuple[Optional[ir.Value], Optional[Extents]]:
    """Resize's `sizes`, or None if its `scales` say the same. Also the result's extents."""
    shape = value.type.shape
    has_whole_scales = None in shape or not (scales % 1).any()
    source, target = b.extents.of(b.tensor(value.operands[0])), b.expected_extents(value)
    if source is not None and target is None and not has_whole_scales:
        target = [*source[:2], *(b.extents.fixed(size or 1) for size in shape[2:])]
    if source is not None and target is not None:
        scaled = (np.array(source, "f") * scales[:, None]).astype(int)
        if np.array_equal(scaled, target) and (has_whole_scales or any(map(is_open, source[2:]))):
            return None, target
        if sizes := b.size_vector(target, b.axes_with(b.tensors_before(value))):
            return sizes, target
    return None if has_whole_scales else b.constant(ints(shape)), None
