"""Quantised operators, ONNX's own and onnxruntime's."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS
from partdiff.worker.frontends.onnx.workarounds.limits import element_types
from partdiff.worker.frontends.onnx.workarounds.normalising import softmax
from partdiff.worker.frontends.onnx.workarounds.site import NodeSite, Operand, Results, workaround

_IN_FLOAT = "write it in float between DequantizeLinear and QuantizeLinear"
_UNARY = ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")
_OF_ONNXRUNTIME = ("com.microsoft.QuantizeLinear", "com.microsoft.DequantizeLinear")
_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", *_OF_ONNXRUNTIME)
_WINDOW = ("kernel_shape", "strides", "dilations")

workaround("QuantizeLinear", "DequantizeLinear")(element_types)  # no rewrite gets past those


@workaround("QuantizeLinear", "DequantizeLinear")
def blocks(site: NodeSite) -> Results:
    block, axis = site.attrs.get("block_size"), site.attrs.get("axis", 1)
    if not block:
        return None
    site.refuses("lacks quantisation in blocks", "write the arithmetic out")
    add, spread = site.add, np.arange(site.size(axis)) // block
    scale = add("Gather", site.cast(site.input(1), "float32"), spread, axis=axis)
    zero: Any = np.float32(0)
    if site.input(2):
        zero = add("Gather", site.cast(site.input(2), "float32"), spread, axis=axis)
    data = site.cast(site.input(0), "float32")
    if site.op == "DequantizeLinear":
        return site.cast(add("Mul", add("Sub", data, zero), scale), _result_type(site))
    steps, limits = add("Add", add("Round", add("Div", data, scale)), zero), np.iinfo(_stored(site))
    return site.cast(add("Clip", steps, *np.float32([limits.min, limits.max])), _stored(site))  # type: ignore


@workaround(*_CONVERSIONS, engine="relay")
def zero_point(site: NodeSite) -> Results:
    if site.input(2):
        return None
    site.refuses("needs a zero point", "give zeros")
    return site.again(site.input(0), site.input(1), np.zeros(site.shape(1), _stored(site)))


@workaround("QuantizeLinear", "DequantizeLinear", engine="relay")
def half_precision(site: NodeSite) -> Results:
    quantises = site.op == "QuantizeLinear"
    if site.dtype(1) == (site.dtype() if quantises else _result_type(site)) == "float32":
        return None
    wrong_type = not quantises and site.dtype(1) == "float32"
    (site.misreads if wrong_type else site.refuses)("knows only float32", "cast to and from it")
    scale = site.cast(site.input(1), "float32")
    if quantises:
        return site.again(site.cast(site.input(0), "float32"), scale, site.input(2))
    (result,) = site.again(site.input(0), scale, site.input(2), output_dtype=None)
    return site.cast(result, _result_type(site))


@workaround("QuantizeLinear", "com.microsoft.QuantizeLinear", engine="relay")
def one_scale(site: NodeSite) -> Results:
    axis = site.attrs.get("axis", 1) if site.opset > 12 and len(site.shape()) > 1 else 0
    if site.shape(1) != [1] or not site.shape() or site.shape()[axis] == 1:
        return None
    site.refuses("takes a list of one scale for a scale per channel", "give a scalar")
    return site.again(site.input(0), *(site.add("Squeeze", name) for name in site.node.inputs[1:]))


@workaround(*_OF_ONNXRUNTIME, engine="relay")
def early_axis(site: NodeSite) -> Results:
    """onnxruntime's operators have an axis at any opset, and ONNX's only since 13."""
    if site.opset >= 13 or site.shape(1) in ([], [1]):
        return None
    order = list(range(len(site.shape())))
    axis = site.attrs.get("axis", 1) % len(order)
    if axis == 0:
        return None
    effect = site.misreads if site.shape()[0] == site.shape()[axis] else site.refuses
    effect("applies the scales along axis 0", "transpose the axis there and back")
    order[0], order[axis] = axis, 0
    data = site.add("Transpose", site.input(0), perm=order)
    return site.add("Transpose", site.again(data, *site.node.inputs[1:], axis=0)[0], perm=order)


def _stored(site: NodeSite) -> Any:
    if site.op == "DequantizeLinear" or site.input(2):
        return site.dtype(2 if site.input(2) else 0)
    return helper.tensor_dtype_to_np_dtype(site.attrs.get("output_dtype") or TensorProto.UINT8)


def _result_type(site: NodeSite) -> Any:
    wanted = site.attrs.get("output_dtype")
    return helper.tensor_dtype_to_np_dtype(wanted) if wanted else site.dtype(1)


@workaround("QLinearConv", "ConvInteger", engine="relay")
def one_dimension(site: NodeSite) -> Results:
    if len(site.shape()) != 3:
        return None
    site.refuses("takes only images", "give the data a height of 1")
    inputs, attrs = list(site.node.inputs), site.attrs
    for position in (0, 3 if site.op == "QLinearConv" else 1):
        inputs[position] = site.add("Unsqueeze", inputs[position], axes=[2])
    taller = {key: [1, *attrs[key]] for key in _WINDOW if key in attrs}
    if "pads" in attrs:
        taller["pads"] = [0, attrs["pads"][0], 0, attrs["pads"][1]]
    return site.add("Squeeze", site.again(*inputs, **taller)[0], axes=[2])


@workaround("QLinearConv", engine="relay")
def per_channel(site: NodeSite) -> Results:
    if site.shape(4) == site.shape(5) and site.shape(4) in ([], site.shape(3)[:1]):
        return None
    site.refuses("needs as many scales and zero points as channels", "repeat them")
    scale, zero = (np.broadcast_to(site.value(k), site.size(0, 3)) for k in (4, 5))
    return site.again(*site.node.inputs[:4], scale, zero, *site.node.inputs[6:])


@workaround("MatMulInteger", engine="relay")
def integer_product(site: NodeSite) -> Results:
    a, b, a_zero, b_zero = map(site.input, range(4))
    if site.dtype(0) == site.dtype(1) and len(site.node.inputs) == (4 if a_zero and b_zero else 2):
        return None
    stock = "needs operands of one sign, and both zero points or none"
    site.refuses(stock, "shift the second operand by 128 if need be, and give both zero points")
    shift = np.int32(np.iinfo(site.dtype(0)).min - np.iinfo(site.dtype(1)).min)

    def moved(tensor: Operand) -> Any:
        value = site.facts.value(name_of(tensor)) if tensor else 0
        if value is None:
            return site.cast(site.add("Add", site.cast(tensor, "int32"), shift), site.dtype())
        return (value + shift).astype(site.dtype())

    return site.again(a, moved(b), a_zero or 0, moved(b_zero))


def _centred(site: NodeSite, data: Operand, zero: Operand) -> Operand:
    data = site.cast(data, "float32")
    return site.add("Sub", data, site.cast(zero, "float32")) if zero else data


@workaround("ConvInteger")
def integer_convolution(site: NodeSite) -> Results:
    if site.relay and len(site.shape()) == 4:
        return None
    site.refuses(
        "lacks this form of it" if site.relay else "lacks this operator", "use Conv in float"
    )
    data, kernel, data_zero, zero = map(site.input, range(4))
    if zero and site.shape(3):
        zero = site.add("Reshape", zero, [-1] + [1] * (len(site.shape()) - 1))
    operands = _centred(site, data, data_zero), _centred(site, kernel, zero)
    return site.cast(site.add("Conv", *operands, **site.attrs), "int32")


def dequantised(site: NodeSite, first: int, axis: int = 0) -> Operand:
    """The input at `first`, whose scale and zero point follow it."""
    data, scale, zero = map(site.input, range(first, first + 3))
    several = site.shape(first + 1) not in ([], [1])
    return site.add("DequantizeLinear", data, scale, zero, axis=axis if several else None)


def _quantised(site: NodeSite, result: Operand, scale: int, like: int = 0) -> Operand:
    zero = site.input(scale + 1) or np.zeros((), site.dtype(like))
    return site.add("QuantizeLinear", result, site.input(scale), zero)


def _needs_float(site: NodeSite, *zero_points: int) -> bool:
    if site.op not in CONVERTERS[site.engine]:
        site.refuses("lacks this operator", _IN_FLOAT)
    elif not all(map(site.input, zero_points)):
        site.refuses("needs every zero point", _IN_FLOAT)
    elif site.attrs.get("channels_last") and site.op != "QLinearAveragePool":
        site.misreads("ignores channels_last", _IN_FLOAT)
    elif "channels_last" in site.attrs and site.op == "QLinearAveragePool":
        site.refuses("does not know channels_last", _IN_FLOAT)
    return site.fault is not None


def _channels_first(site: NodeSite, op: str, *rest: Operand) -> Operand:
    attrs = {key: v for key, v in site.attrs.items() if key != "channels_last"}
    data, rank = dequantised(site, 0), len(site.shape())
    if not site.attrs.get("channels_last"):
        return site.add(op, data, *rest, **attrs)
    data = site.add("Transpose", data, perm=[0, rank - 1, *range(1, rank - 1)])
    return site.add("Transpose", site.add(op, data, *rest, **attrs), perm=[0, *range(2, rank), 1])


@workaround("QLinearConv", "com.microsoft.QLinearConv")
def convolution(site: NodeSite) -> Results:
    if not _needs_float(site):
        if len(site.shape()) != 5:
            return None
        site.refuses("takes only images", _IN_FLOAT)
    bias = site.input(8) and _bias(site, 8)
    return _quantised(site, _channels_first(site, "Conv", dequantised(site, 3), bias), 6)


def _bias(site: NodeSite, position: int) -> Operand:
    scale = site.add("Mul", site.input(1), site.input(4))
    return site.add("Mul", site.cast(site.input(position), "float32"), scale)


@workaround("QLinearMatMul")
def product(site: NodeSite) -> Results:
    if not _needs_float(site):
        if site.dtype(1) == "float32":
            return None
        site.refuses("takes only float32 scales", _IN_FLOAT)
    operands = dequantised(site, 0, -2), dequantised(site, 3, -1)
    return _quantised(site, site.add("MatMul", *operands), 6)


@workaround("com.microsoft.QGemm")
def gemm(site: NodeSite) -> Results:
    if not _needs_float(site, 8):
        return None
    operands = dequantised(site, 0), dequantised(site, 3, 0 if site.attrs.get("transB") else 1)
    bias = site.input(6) and _bias(site, 6)
    result = site.add("Gemm", *operands, bias, beta=site.attrs.get("alpha"), **site.attrs)
    return _quantised(site, result, 7) if site.input(7) else result


@workaround(*(f"com.microsoft.QLinear{op}" for op in _UNARY))
def unary(site: NodeSite) -> Results:
    if not _needs_float(site, 2, 4):
        if site.op != "QLinearLeakyRelu" or "alpha" in site.attrs:
            return None
        site.misreads("takes 1 for the default slope", "write the default out")
        return site.again(alpha=0.01)
    return _quantised(site, _channels_first(site, site.op[len("QLinear") :]), 3)


@workaround("com.microsoft.QLinearSoftmax")
def quantised_softmax(site: NodeSite) -> Results:
    axis, to_the_end = site.attrs.get("axis", -1), site.attrs.get("opset", 13) < 13
    if not _needs_float(site, 2, 4):
        if "axis" not in site.attrs:
            site.refuses("does not know the default axis", _IN_FLOAT)
        elif to_the_end and any(size != 1 for size in site.shape()[axis:][1:]):
            site.misreads("normalises one axis, as in opset 13", _IN_FLOAT)
        else:
            return None
    return _quantised(site, softmax(site, dequantised(site, 0), axis, to_the_end=to_the_end), 3)


@workaround("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(site: NodeSite) -> Results:
    if not _needs_float(site, 2, 5, 7):
        return None
    return _quantised(site, site.add(site.op[-3:], dequantised(site, 0), dequantised(site, 3)), 6)


@workaround("com.microsoft.QLinearConcat", "com.microsoft.QLinearWhere")
def selection(site: NodeSite) -> Results:
    if not _needs_float(site):
        return None
    if site.op == "QLinearWhere":
        chosen = site.add("Where", site.input(0), dequantised(site, 1), dequantised(site, 4))
        return _quantised(site, chosen, 7, like=1)
    parts = [dequantised(site, first) for first in range(2, len(site.node.inputs), 3)]
    return _quantised(site, site.add("Concat", *parts, **site.attrs), 0, like=2)
