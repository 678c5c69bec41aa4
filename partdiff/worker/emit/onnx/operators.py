"""Relay's and Relax's operators, as standard ONNX nodes of a given opset."""

from __future__ import annotations

from typing import Any, Dict, List

import numpy as np
import onnx
import onnx_ir as ir

from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx import moves  # noqa: F401  (adds spellings)
from partdiff.worker.emit.onnx.builder import (
    SPELLINGS,
    Operand,
    ValueWriter,
    ints,
    known,
    setting,
    spells,
)
from partdiff.worker.emit.values import CONSTANT, Value

_ALIKE = """abs acos asin atan ceil cos cosh equal erf exp floor greater less log round sigmoid sign
sin sinh sqrt tan tanh where"""
_PLAIN = {
    **{name: name.capitalize() for name in _ALIKE.split()},
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"maximum": "Max", "minimum": "Min", "negative": "Neg", "matmul": "MatMul"},
    **{"greater_equal": "GreaterOrEqual", "less_equal": "LessOrEqual", "logical_not": "Not"},
    **{"logical_and": "And", "logical_or": "Or", "nn.relu": "Relu", "copy": "Identity"},
}
_LAYOUTS = ("NCW", "NCHW", "NCDHW")


def spell(builder: ValueWriter, value: Value) -> ir.Value:
    if value.op in _PLAIN:
        return builder.add(_PLAIN[value.op], *value.operands)
    if value.op not in SPELLINGS:
        raise UnwritableError(f"partdiff cannot write {value.op} as ONNX")
    layout = value.attrs.get("data_layout") or value.attrs.get("layout") or "NCHW"
    if layout not in _LAYOUTS:
        raise UnwritableError(f"ONNX has no {value.op} in {layout}")
    return SPELLINGS[value.op](builder, value)


def _window(value: Value) -> Dict[str, Any]:
    rank, attrs = len(value.type.shape) - 2, value.attrs
    pads = attrs["padding"] * (2 * rank // len(attrs["padding"]))
    dilated = attrs["dilation"] if set(attrs["dilation"]) != {1} else None
    return {"strides": attrs["strides"], "pads": pads, "dilations": dilated}


def _is_convolution(value: Value) -> bool:
    return SPELLINGS.get(value.op) is _convolution


@spells(*(f"nn.conv{rank}d{kind}" for rank in "123" for kind in ("", "_transpose")))
def _convolution(b: ValueWriter, value: Value, *bias: Value) -> ir.Value:
    data, kernel = value.operands
    transposed, layout = value.op.endswith("transpose"), value.attrs["kernel_layout"]
    if layout[2:] != value.attrs["data_layout"][2:] or layout[:2] != ("IO" if transposed else "OI"):
        raise UnwritableError(f"ONNX has no {value.op} with kernels in {layout}")
    settings = {**_window(value), "group": value.attrs["groups"]}
    settings.update(
        kernel_shape=kernel.type.shape[2:], output_padding=value.attrs.get("output_padding")
    )
    return b.add("ConvTranspose" if transposed else "Conv", data, kernel, *bias, **settings)


@spells("nn.bias_add")
def _bias_add(b: ValueWriter, value: Value) -> ir.Value:
    data, bias = value.operands
    behind = _behind(value)
    if (
        _is_convolution(data)
        and data.attrs["data_layout"] in _LAYOUTS
        and behind == len(data.type.shape) - 2
    ):
        return _convolution(b, data, bias)
    return b.add("Add", data, _along(b, bias, behind))


def _behind(value: Value) -> int:
    return (-1 - value.attrs["axis"]) % len(value.type.shape)


def _along(b: ValueWriter, vector: Value, behind: int) -> ir.Value:
    """The vector, shaped to broadcast along the axis that has so many others behind it."""
    shape = [-1, *[1] * behind]
    if vector.op == CONSTANT:
        return b.constant(vector.array.reshape(shape))
    return b.add("Reshape", vector, shape=ints(shape))


@spells("nn.dense", "nn.matmul", "nn.batch_matmul")
def _product(b: ValueWriter, value: Value) -> ir.Value:
    flips = value.attrs.get("transpose_a"), value.attrs.get("transpose_b", value.op == "nn.dense")
    operands: List[Operand] = []
    for operand, flip in zip(value.operands, flips):
        rank = len(operand.type.shape)
        order = [*range(rank - 2), rank - 1, rank - 2]
        if flip and operand.op == CONSTANT:
            operands.append(b.constant(operand.array.transpose(order)))
        else:
            operands.append(b.add("Transpose", operand, perm=order) if flip else operand)
    return b.add("MatMul", *operands)


@spells(*(f"nn.{kind}_pool{rank}d" for rank in "123" for kind in ("max", "avg")))
def _pool(b: ValueWriter, value: Value) -> ir.Value:
    settings = {**_window(value), "kernel_shape": value.attrs["pool_size"]}
    settings["ceil_mode"] = int(value.attrs["ceil_mode"]) or None
    if "max" in value.op:
        return b.add("MaxPool", *value.operands, **settings)
    counts = int(value.attrs["count_include_pad"]) or None
    return b.add("AveragePool", *value.operands, **settings, count_include_pad=counts)


@spells(*(f"nn.{how}_{kind}_pool2d" for how in ("global", "adaptive") for kind in ("max", "avg")))
def _global_pool(b: ValueWriter, value: Value) -> ir.Value:
    if set(value.type.shape[2:]) != {1}:
        raise UnwritableError(f"ONNX has no {value.op}")
    return b.add("GlobalMaxPool" if "max" in value.op else "GlobalAveragePool", *value.operands)


@spells("nn.batch_norm")
def _batch_norm(b: ValueWriter, value: Value) -> ir.Value:
    attrs = value.attrs
    if value.position or attrs["axis"] != 1 or not (attrs["center"] and attrs["scale"]):
        raise UnwritableError("ONNX's BatchNormalization takes its channels on axis 1")
    return b.add("BatchNormalization", *value.operands, epsilon=float(attrs["epsilon"]))


@spells("nn.layer_norm")
def _layer_norm(b: ValueWriter, value: Value) -> ir.Value:
    axis = value.attrs["axis"] if "axis" in value.attrs else min(value.attrs["axes"])
    return b.add(
        "LayerNormalization", *value.operands, axis=axis, epsilon=float(value.attrs["epsilon"])
    )


@spells("nn.softmax", "nn.log_softmax")
def _softmax(b: ValueWriter, value: Value) -> ir.Value:
    op = "LogSoftmax" if "log" in value.op else "Softmax"
    return b.add(op, *value.operands, axis=value.attrs["axis"] % len(value.type.shape))


@spells("nn.leaky_relu", "nn.leakyrelu")
def _leaky_relu(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("LeakyRelu", *value.operands, alpha=float(value.attrs["alpha"]))


@spells("nn.prelu")
def _prelu(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("PRelu", value.operands[0], _along(b, value.operands[1], _behind(value)))


@spells("nn.gelu", "nn.gelu_tanh")
def _gelu(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("Gelu", *value.operands, approximate="tanh" if "tanh" in value.op else None)


@spells("nn.silu")
def _silu(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("Mul", *value.operands, b.add("Sigmoid", *value.operands))


@spells("rsqrt")
def _rsqrt(b: ValueWriter, value: Value) -> ir.Value:
    return b.add("Reciprocal", b.add("Sqrt", *value.operands))


@spells("clip")
def _clip(b: ValueWriter, value: Value) -> ir.Value:
    bounds = setting(value, "a_min", 1), setting(value, "a_max", 2)
    low, high = (np.array(float(bound), value.type.dtype) for bound in bounds)
    return b.add("Clip", value.operands[0], min=low, max=high)


@spells("cast", "astype")
def _cast(b: ValueWriter, value: Value) -> ir.Value:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value.type.dtype))
    return b.add("Cast", *value.operands, to=kind)


def _reduced(b: ValueWriter, op: str, data: Operand, value: Value) -> ir.Value:
    every = range(len(value.operands[0].type.shape))
    axes = [axis % len(every) for axis in value.attrs["axis"] or every]
    axes = [axis for axis in every if axis not in axes] if value.attrs.get("exclude") else axes
    return b.add(op, data, axes=ints(axes), keepdims=int(value.attrs["keepdims"]))


@spells("mean", "sum", "max", "min", "prod")
def _reduce(b: ValueWriter, value: Value) -> ir.Value:
    return _reduced(b, f"Reduce{value.op.capitalize()}", value.operands[0], value)


@spells("variance")
def _variance(b: ValueWriter, value: Value) -> ir.Value:
    if len(value.operands) != 2 or value.attrs.get("unbiased"):
        raise UnwritableError("partdiff cannot write this variance as ONNX")
    centred = b.add("Sub", *value.operands)
    return _reduced(b, "ReduceMean", b.add("Mul", centred, centred), value)


@spells("qnn.quantize", "quantize", "qnn.dequantize", "dequantize")
def _quantisation(b: ValueWriter, value: Value) -> ir.Value:
    data, scale, zero = value.operands
    back = "dequantize" in value.op
    zeros = known(zero).astype((data if back else value).type.dtype)
    zeros = np.resize(zeros, known(scale).shape)
    axis = value.attrs["axis"] if zeros.size > 1 else None
    return b.add(
        "DequantizeLinear" if back else "QuantizeLinear", data, scale, b.constant(zeros), axis=axis
    )
