"""Draws the operators that onnxruntime's optimiser and quantiser write, in `com.microsoft`."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchmarks.differential import onnx_operators
from benchmarks.differential.drawing import Generators, Setting
from benchmarks.differential.onnx_models import OnnxDrawing
from benchmarks.differential.onnx_operators import byte_type, quantisation, reduced_range

GENERATORS = draws = Generators[OnnxDrawing]()
draws("QuantizeLinear DequantizeLinear", 2)(onnx_operators.quantise)


def _weight(d: OnnxDrawing, *shape: int) -> Setting:
    return Setting(d.uniform(shape, -1, 1))


@draws("Gelu FastGelu BiasGelu QuickGelu")
def gelu(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4))
    biased = d.op == "BiasGelu" or (d.op == "FastGelu" and d.chance())
    alpha = d.maybe(d.pick(1.0, 0.5)) if d.op == "QuickGelu" else None
    d.node(x, *[d.data(x.shape[-1:])] * biased, alpha=alpha)


@draws("FusedConv", 2)
def convolution(d: OnnxDrawing) -> None:
    data, kernel, settings = onnx_operators.convolution_shapes(d)
    choices = {
        "Relu": None,
        "Tanh": None,
        "LeakyRelu": [0.2],
        "Clip": [0.0, 6.0],
        "HardSigmoid": [0.3, 0.4],
    }
    activation = d.pick(*choices)
    settings.update(activation=activation, activation_params=choices[activation])
    d.node(d.data(data), d.data(kernel), d.maybe(d.data(kernel[:1])), **settings)


@draws("FusedGemm")
def gemm(d: OnnxDrawing) -> None:
    activation = d.pick("Relu", "LeakyRelu", "Sigmoid")
    slope = 0.2 if activation == "LeakyRelu" else None
    operands = d.data([2, 3]), d.data([3, 3]), d.maybe(d.data([3]))
    d.node(
        *operands,
        transB=d.flag(),
        alpha=d.maybe(0.5),
        activation=activation,
        activation_alpha=slope,
    )


@draws("FusedMatMul", 2)
def product(d: OnnxDrawing) -> None:
    flags: dict[str, Any] = {key: d.flag() for key in ("transA", "transB")}
    flags.update({key: d.maybe(1, 0.2) for key in ("transBatchA", "transBatchB")})
    d.node(*(d.data([3] * d.number(2, 4)) for _ in "ab"), alpha=d.maybe(0.5), **flags)


@draws("SkipLayerNormalization SkipSimplifiedLayerNormalization", 2)
def skip_norm(d: OnnxDrawing) -> None:
    shape = [*d.numbers(d.pick(1, 2, 2), 1, 3), 4]
    biases = [d.maybe(_weight(d, 4), 0.7) for _ in range(1 if "Simplified" in d.op else 2)]
    skip = d.data(d.pick(shape, shape, shape[-2:]))
    d.tolerance = 1e-3
    d.node(d.data(shape), skip, _weight(d, 4), *biases, epsilon=d.maybe(d.pick(1e-5, 0.1)))


@draws("EmbedLayerNormalization", 2)
def embed_norm(d: OnnxDrawing) -> None:
    shape, segments = d.numbers(2, 1, 3), d.chance()
    lengths = d.integers([shape[0], 1], 1, shape[1])
    d.node(
        d.integers(shape, 0, 4, "int32"),
        d.integers(shape, 0, 1, "int32") if segments else None,
        _weight(d, 5, 4),
        _weight(d, 6, 4),
        _weight(d, 2, 4) if segments else None,
        _weight(d, 4),
        _weight(d, 4),
        d.maybe((np.arange(shape[1]) < lengths).astype("int32")),
        d.maybe(d.integers(shape, 0, 5, "int32"), 0.3),
        epsilon=d.maybe(d.pick(1e-5, 0.1)),
        results=2,
    )


def _mask(d: OnnxDrawing, batch: int, queries: int, keys: int) -> Any:
    """Lengths, flags for keys with padding on either side, or flags for each query too."""
    lengths = d.integers([batch], 1, keys, "int32")
    flags = (np.arange(keys) < lengths[:, None]).astype("int32")
    each = d.integers([batch, queries, keys], 0, 1, "int32")
    return d.pick(None, lengths, flags, flags, flags[:, ::-1].copy(), each)


def _attention_settings(d: OnnxDrawing) -> dict[str, Any]:
    return {
        "num_heads": d.number(1, 2),
        "unidirectional": d.pick(None, 0, 0, 1),
        "scale": d.maybe(0.3, 0.25),
        "mask_filter_value": d.maybe(d.pick(-2.0, -1e4, -3.4028234663852886e38), 0.4),
    }


@draws("Attention", 6)
def attention(d: OnnxDrawing) -> None:
    batch, length, settings = d.number(1, 2), d.number(2, 4), _attention_settings(d)
    bias = d.maybe(d.data([d.pick(1, batch), settings["num_heads"], length, length]), 0.25)
    sizes = d.maybe([4, 4, d.pick(4, 6)], 0.25)
    width = sum(sizes or [12])
    operands = d.data([batch, length, 4]), _weight(d, 4, width), _weight(d, width)
    d.tolerance = 2e-3  # beside -10,000, a score keeps three decimals
    d.node(
        *operands, _mask(d, batch, length, length), None, bias, qkv_hidden_sizes=sizes, **settings
    )


@draws("MultiHeadAttention", 4)
def multi_head(d: OnnxDrawing) -> None:
    batch, queries, settings = d.number(1, 2), d.number(2, 4), _attention_settings(d)
    keys = queries if settings["unidirectional"] else d.number(2, 4)
    operands = [d.data([batch, length, 4]) for length in (queries, keys, keys)]
    bias = d.maybe(d.data([1, settings["num_heads"], queries, keys]), 0.25)
    d.tolerance = 2e-3
    d.node(*operands, d.maybe(_weight(d, 12)), _mask(d, batch, queries, keys), bias, **settings)


def _quantised(d: OnnxDrawing, shape: list[int], dtype: str) -> list[Any]:
    scale, zero = quantisation(d, dtype)
    d.steps = 1
    return [d.whole_range(shape, dtype), scale, d.maybe(zero, 0.9)]


@draws("QLinearAdd QLinearMul", 2)
def binary(d: OnnxDrawing) -> None:
    dtype, (a, b) = byte_type(d), d.broadcasting(2, 4)
    d.node(*_quantised(d, a, dtype), *_quantised(d, b, dtype), *quantisation(d, dtype, scale=0.15))


@draws("QLinearSigmoid QLinearLeakyRelu")
def unary(d: OnnxDrawing) -> None:
    dtype, alpha = byte_type(d), d.maybe(0.3) if d.op == "QLinearLeakyRelu" else None
    d.node(*_quantised(d, d.shape(1), dtype), *quantisation(d, dtype, scale=0.02), alpha=alpha)


@draws("QLinearSoftmax", 3)
def softmax(d: OnnxDrawing) -> None:
    dtype, shape = byte_type(d), d.shape(2, 4)
    result = Setting(np.array(1 / 256, "float32")), Setting(np.array(np.iinfo(dtype).min, dtype))
    axis = d.maybe(d.axis(len(shape)), 0.8)
    d.node(*_quantised(d, shape, dtype), *result, axis=axis, opset=d.pick(11, 13))


@draws("QLinearAveragePool QLinearGlobalAveragePool", 3)
def pool(d: OnnxDrawing) -> None:
    dtype, kernel = byte_type(d), d.numbers(d.pick(1, 2, 2), 1, 3)
    settings: dict[str, Any] = {"channels_last": d.flag()}
    if d.op == "QLinearAveragePool":
        settings.update(onnx_operators.window(d, kernel, dilates=False))
        settings.update(kernel_shape=kernel, count_include_pad=d.flag())
    shape = [1, *d.numbers(len(kernel) + 1, 3, 6)]
    d.node(*_quantised(d, shape, dtype), *quantisation(d, dtype), **settings)


@draws("QLinearConcat")
def concat(d: OnnxDrawing) -> None:
    dtype, shape = byte_type(d), d.shape(1, 4)
    parts = [operand for _ in range(d.number(1, 3)) for operand in _quantised(d, shape, dtype)]
    d.node(*quantisation(d, dtype), *parts, axis=d.axis(len(shape)))


@draws("QLinearWhere")
def where(d: OnnxDrawing) -> None:
    dtype, (condition, a, b) = byte_type(d), d.broadcasting(3, 4)
    sides = *_quantised(d, a, dtype), *_quantised(d, b, dtype)
    d.node(d.data(condition, "bool"), *sides, *quantisation(d, dtype))


@draws("QGemm", 4)
def quantised_gemm(d: OnnxDrawing) -> None:
    (m, k, n), dtype, flip_a, flip_b = d.numbers(3, 1, 4), byte_type(d), d.maybe(1, 0.3), d.flag()
    b = Setting(reduced_range(d, [n, k] if flip_b else [k, n], "int8"))
    d.node(
        *_quantised(d, [k, m] if flip_a else [m, k], dtype),
        b,
        *quantisation(d, "int8", *d.pick([], [n])),
        d.maybe(Setting(d.integers(d.pick([n], [n], [m, n]), -999, 999, "int32"))),
        *(quantisation(d, dtype, scale=0.4) if d.chance(0.8) else []),
        transA=flip_a,
        transB=flip_b,
        alpha=d.maybe(d.pick(1.0, 0.5)),
    )


@draws("DynamicQuantizeMatMul MatMulIntegerToFloat", 2)
def dynamic_product(d: OnnxDrawing) -> None:
    shape, dtype = [*d.numbers(d.number(1, 2), 1, 3), 4], byte_type(d)
    b, bias = Setting(reduced_range(d, [4, 3], dtype)), d.maybe(_weight(d, 3))
    scale, zero = quantisation(d, dtype, *d.pick([], [3]))
    if d.op == "DynamicQuantizeMatMul":
        d.tolerance = 2e-2  # a tie may go to either step
        d.node(d.data(shape), b, scale, d.maybe(zero), bias)
        return
    a, a_scale, a_zero = _quantised(d, shape, "uint8")
    d.node(a, b, a_scale, scale, a_zero, d.maybe(zero), bias)
