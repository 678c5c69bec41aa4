"""Relay's and Relax's operators, as standard ONNX nodes of a given opset."""

from __future__ import annotations

from typing import Any, Callable, Dict, Sequence

import numpy as np
import onnx

from partdiff.worker.writing import UnwritableError
from partdiff.worker.writing.onnx_builder import Builder
from partdiff.worker.writing.values import CONSTANT, Value

Spelling = Callable[..., Any]
_SPELLINGS: Dict[str, Spelling] = {}
_ALIKE = """abs acos asin atan ceil cos cosh equal erf exp floor greater less log round sigmoid sign
sin sinh sqrt tan tanh where"""
_PLAIN = {
    **{name: name.capitalize() for name in _ALIKE.split()},
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"maximum": "Max", "minimum": "Min", "negative": "Neg", "matmul": "MatMul"},
    **{"greater_equal": "GreaterOrEqual", "less_equal": "LessOrEqual", "logical_not": "Not"},
    **{"logical_and": "And", "logical_or": "Or", "nn.relu": "Relu", "copy": "Identity"},
}
_REDUCTIONS = {"mean": "Mean", "sum": "Sum", "max": "Max", "min": "Min", "prod": "Prod"}
_LAYOUTS = ("NCW", "NCHW", "NCDHW")


def spell(builder: Builder, value: Value) -> Any:
    if value.op in _PLAIN:
        return builder.node(_PLAIN[value.op], *value.operands)
    if value.op not in _SPELLINGS:
        raise UnwritableError(f"partdiff cannot write {value.op} as ONNX")
    layout = value.attrs.get("data_layout") or value.attrs.get("layout") or "NCHW"
    if layout not in _LAYOUTS:
        raise UnwritableError(f"ONNX has no {value.op} in {layout}")
    return _SPELLINGS[value.op](builder, value)


def _spells(*names: str) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        _SPELLINGS.update(dict.fromkeys(names, spelling))
        return spelling

    return register


def _ints(numbers: Any) -> Any:
    return np.array(numbers, np.int64).reshape(-1)


def _known(value: Value) -> Any:
    if value.op != CONSTANT or value.array.dtype.kind == "U":
        raise UnwritableError("an operand is computed, where partdiff can write only a constant")
    return value.array


def _setting(value: Value, name: str, position: int) -> Any:
    """Relax has operands where Relay has attributes."""
    return value.attrs[name] if name in value.attrs else _known(value.operands[position]).tolist()


def _window(value: Value) -> Dict[str, Any]:
    rank, attrs = len(value.type.shape) - 2, value.attrs
    pads = attrs["padding"] * (2 * rank // len(attrs["padding"]))
    dilated = attrs["dilation"] if set(attrs["dilation"]) != {1} else None
    return {"strides": attrs["strides"], "pads": pads, "dilations": dilated}


def _is_convolution(value: Value) -> bool:
    return _SPELLINGS.get(value.op) is _convolution


@_spells(*(f"nn.conv{rank}d{kind}" for rank in "123" for kind in ("", "_transpose")))
def _convolution(b: Builder, value: Value, *bias: Any) -> Any:
    data, kernel = value.operands
    transposed, layout = value.op.endswith("transpose"), value.attrs["kernel_layout"]
    if layout[2:] != value.attrs["data_layout"][2:] or layout[:2] != ("IO" if transposed else "OI"):
        raise UnwritableError(f"ONNX has no {value.op} with kernels in {layout}")
    settings = {**_window(value), "group": value.attrs["groups"]}
    settings.update(
        kernel_shape=kernel.type.shape[2:], output_padding=value.attrs.get("output_padding")
    )
    return b.node("ConvTranspose" if transposed else "Conv", data, kernel, *bias, **settings)


@_spells("nn.bias_add")
def _bias_add(b: Builder, value: Value) -> Any:
    data, bias = value.operands
    behind = -1 - value.attrs["axis"] % len(data.type.shape) + len(data.type.shape)
    if (
        _is_convolution(data)
        and data.attrs["data_layout"] in _LAYOUTS
        and behind == len(data.type.shape) - 2
    ):
        return _convolution(b, data, bias)
    if bias.op == CONSTANT:
        return b.node("Add", data, b.constant(bias.array.reshape(-1, *[1] * behind)))
    return b.node("Add", data, b.node("Reshape", bias, shape=_ints([-1, *[1] * behind])))


@_spells("nn.dense", "nn.matmul", "nn.batch_matmul")
def _product(b: Builder, value: Value) -> Any:
    flips = value.attrs.get("transpose_a"), value.attrs.get("transpose_b", value.op == "nn.dense")
    operands = []
    for operand, flip in zip(value.operands, flips):
        rank = len(operand.type.shape)
        order = [*range(rank - 2), rank - 1, rank - 2]
        if flip and operand.op == CONSTANT:
            operands.append(b.constant(operand.array.transpose(order)))
        else:
            operands.append(b.node("Transpose", operand, perm=order) if flip else operand)
    return b.node("MatMul", *operands)


@_spells(*(f"nn.{kind}_pool{rank}d" for rank in "123" for kind in ("max", "avg")))
def _pool(b: Builder, value: Value) -> Any:
    settings = {**_window(value), "kernel_shape": value.attrs["pool_size"]}
    settings["ceil_mode"] = int(value.attrs["ceil_mode"]) or None
    if "max" in value.op:
        return b.node("MaxPool", *value.operands, **settings)
    counts = int(value.attrs["count_include_pad"]) or None
    return b.node("AveragePool", *value.operands, **settings, count_include_pad=counts)


@_spells(*(f"nn.{how}_{kind}_pool2d" for how in ("global", "adaptive") for kind in ("max", "avg")))
def _global_pool(b: Builder, value: Value) -> Any:
    if set(value.type.shape[2:]) != {1}:
        raise UnwritableError(f"ONNX has no {value.op}")
    return b.node("GlobalMaxPool" if "max" in value.op else "GlobalAveragePool", *value.operands)


@_spells("nn.batch_norm")
def _batch_norm(b: Builder, value: Value) -> Any:
    attrs = value.attrs
    if value.position or attrs["axis"] != 1 or not (attrs["center"] and attrs["scale"]):
        raise UnwritableError("ONNX's BatchNormalization takes its channels on axis 1")
    return b.node("BatchNormalization", *value.operands, epsilon=float(attrs["epsilon"]))


@_spells("nn.layer_norm")
def _layer_norm(b: Builder, value: Value) -> Any:
    axis = value.attrs["axis"] if "axis" in value.attrs else min(value.attrs["axes"])
    return b.node(
        "LayerNormalization", *value.operands, axis=axis, epsilon=float(value.attrs["epsilon"])
    )


@_spells("nn.softmax", "nn.log_softmax")
def _softmax(b: Builder, value: Value) -> Any:
    op = "LogSoftmax" if "log" in value.op else "Softmax"
    return b.node(op, *value.operands, axis=value.attrs["axis"] % len(value.type.shape))


@_spells("nn.leaky_relu", "nn.leakyrelu")
def _leaky_relu(b: Builder, value: Value) -> Any:
    return b.node("LeakyRelu", *value.operands, alpha=float(value.attrs["alpha"]))


@_spells("nn.prelu")
def _prelu(b: Builder, value: Value) -> Any:
    behind = len(value.type.shape) - 1 - value.attrs["axis"] % len(value.type.shape)
    slope = _known(value.operands[1]).reshape(-1, *[1] * behind)
    return b.node("PRelu", value.operands[0], b.constant(slope))


@_spells("nn.gelu", "nn.gelu_tanh")
def _gelu(b: Builder, value: Value) -> Any:
    return b.node("Gelu", *value.operands, approximate="tanh" if "tanh" in value.op else None)


@_spells("nn.silu")
def _silu(b: Builder, value: Value) -> Any:
    return b.node("Mul", *value.operands, b.node("Sigmoid", *value.operands))


@_spells("rsqrt")
def _rsqrt(b: Builder, value: Value) -> Any:
    return b.node("Reciprocal", b.node("Sqrt", *value.operands))


@_spells("clip")
def _clip(b: Builder, value: Value) -> Any:
    bounds = _setting(value, "a_min", 1), _setting(value, "a_max", 2)
    low, high = (np.array(float(bound), value.type.dtype) for bound in bounds)
    return b.node("Clip", value.operands[0], min=low, max=high)


@_spells("cast", "astype")
def _cast(b: Builder, value: Value) -> Any:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value.type.dtype))
    return b.node("Cast", *value.operands, to=kind)


@_spells(*_REDUCTIONS)
def _reduce(b: Builder, value: Value) -> Any:
    every = range(len(value.operands[0].type.shape))
    axes = [axis % len(every) for axis in value.attrs["axis"] or every]
    axes = [axis for axis in every if axis not in axes] if value.attrs.get("exclude") else axes
    op, keep = f"Reduce{_REDUCTIONS[value.op]}", int(value.attrs["keepdims"])
    return b.node(op, *value.operands, axes=_ints(axes), keepdims=keep)


@_spells("reshape", "reshape_like", "flatten")
def _reshape(b: Builder, value: Value) -> Any:
    sizes = [-1 if size is None else size for size in value.type.shape]
    if b.open_batch and sizes[:1] == [1] and value.operands[0].type.shape[:1] == (1,):
        sizes[0] = -1
    return b.node("Reshape", value.operands[0], shape=_ints(sizes))


@_spells("nn.batch_flatten")
def _flatten(b: Builder, value: Value) -> Any:
    return b.node("Flatten", *value.operands, axis=1)


@_spells("squeeze")
def _squeeze(b: Builder, value: Value) -> Any:
    axes = value.attrs["axis"]
    return b.node(
        "Squeeze", *value.operands, axes=_positive(axes, value.operands[0]) if axes else None
    )


@_spells("expand_dims")
def _expand_dims(b: Builder, value: Value) -> Any:
    axes, count = value.attrs["axis"], value.attrs.get("num_newaxis")
    if count is not None:
        first = axes % (len(value.operands[0].type.shape) + 1)
        axes = range(first, first + count)
    return b.node("Unsqueeze", *value.operands, axes=_positive(axes, value))


def _positive(axes: Sequence[int], value: Value) -> Any:
    return _ints([axis % len(value.type.shape) for axis in axes])


@_spells("transpose", "permute_dims")
def _transpose(b: Builder, value: Value) -> Any:
    axes = value.attrs["axes"] or range(len(value.type.shape))[::-1]
    return b.node("Transpose", *value.operands, perm=_positive(axes, value))


@_spells("layout_transform")
def _layout_transform(b: Builder, value: Value) -> Any:
    source, target = value.attrs.get("src_layout"), value.attrs.get("dst_layout")
    if not source or not target or sorted(source) != sorted(target):
        raise UnwritableError("ONNX has no such layout transform")
    return b.node("Transpose", *value.operands, perm=[source.index(axis) for axis in target])


@_spells("broadcast_to")
def _broadcast(b: Builder, value: Value) -> Any:
    return b.node("Expand", value.operands[0], shape=_ints([n or 1 for n in value.type.shape]))


@_spells("concatenate", "concat")
def _concatenate(b: Builder, value: Value) -> Any:
    return b.node("Concat", *value.operands, axis=value.attrs["axis"] % len(value.type.shape))


@_spells("split")
def _split(b: Builder, value: Value) -> Any:
    axis = value.attrs["axis"] % len(value.type.shape)
    whole, cuts = value.operands[0].type.shape[axis], value.attrs["indices_or_sections"]
    if whole is None:
        raise UnwritableError("partdiff cannot write a split of a symbolic size")
    edges = [0, *cuts, whole] if isinstance(cuts, list) else np.linspace(0, whole, cuts + 1)
    sizes, data = _ints(np.diff(edges)), b.tensor(value.operands[0])
    key = id(data), axis, tuple(sizes)
    if key not in b.splits:
        b.splits[key] = b.node("Split", data, results=len(sizes), axis=axis, split=sizes).producer()
    return b.splits[key].outputs[value.position]


@_spells("strided_slice")
def _slice(b: Builder, value: Value) -> Any:
    begin, end = _ints(_setting(value, "begin", 2)), _ints(_setting(value, "end", 3))
    axes = _setting(value, "axes", 1) or range(len(begin))
    steps = value.attrs.get("strides") or [each.array for each in value.operands[4:]] or [1]
    steps = np.broadcast_to(_ints(steps), begin.shape)
    if value.attrs.get("slice_mode") == "size":
        end = np.where(end < 0, np.iinfo(np.int64).max, begin + end)
    stepped = steps if (steps != 1).any() else None
    return b.node(
        "Slice", value.operands[0], starts=begin, ends=end, axes=_ints(axes), steps=stepped
    )


@_spells("take")
def _take(b: Builder, value: Value) -> Any:
    if value.attrs["axis"] is None or value.attrs.get("batch_dims"):
        raise UnwritableError("ONNX's Gather needs one axis")
    return b.node("Gather", *value.operands, axis=value.attrs["axis"])


@_spells("nn.pad")
def _pad(b: Builder, value: Value) -> Any:
    pads = np.reshape(value.attrs["pad_width"], (-1, 2)).T
    filling = np.array(_setting(value, "pad_value", 1), value.type.dtype)
    mode = {"replicate": "edge", "circular": "wrap"}.get(
        value.attrs["pad_mode"], value.attrs["pad_mode"]
    )
    settings: Dict[str, Any] = {"constant_value" if b.opset >= 11 else "value": filling}
    return b.node("Pad", value.operands[0], pads=_ints(pads), mode=mode, **settings)


@_spells("image.resize2d", "nn.upsampling")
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
    sizes = _ints(after) if None not in after else None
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


@_spells("qnn.quantize", "quantize", "qnn.dequantize", "dequantize")
def _quantisation(b: Builder, value: Value) -> Any:
    data, scale, zero = value.operands
    back = "dequantize" in value.op
    zeros = _known(zero).astype((data if back else value).type.dtype)
    zeros = np.resize(zeros, _known(scale).shape)
    axis = value.attrs["axis"] if zeros.size > 1 else None
    return b.node(
        "DequantizeLinear" if back else "QuantizeLinear", data, scale, b.constant(zeros), axis=axis
    )
