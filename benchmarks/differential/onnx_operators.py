"""Draws the operands and attributes of ONNX's standard operators."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from benchmarks.differential.drawing import (
    ANY_TYPE,
    FLOATS,
    NUMBERS,
    SIGNED,
    Array,
    Generators,
    Setting,
)
from benchmarks.differential.onnx_models import OnnxDrawing, floats, ints

GENERATORS = draws = Generators[OnnxDrawing]()
_END = 2**63 - 1

# Single elements


@draws(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish "
    "Reciprocal Round Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)
def of_floats(d: OnnxDrawing) -> None:
    x = d.data(d.shape(), FLOATS)
    d.node(np.asarray(x * d.pick(1, 1, 1 if d.op == "Tan" else 30), x.dtype))


@draws("Abs Neg Sign Relu Identity Size NonZero")
def of_numbers(d: OnnxDrawing) -> None:
    d.node(d.data(d.shape(int(d.op == "NonZero")), NUMBERS))


@draws("Elu LeakyRelu Selu Celu HardSigmoid ThresholdedRelu Shrink Gelu Swish", 2)
def activation(d: OnnxDrawing) -> None:
    numbers: dict[str, Any] = {
        key: d.maybe(d.pick(0.25, 0.5, 1.5)) for key in ("alpha", "beta", "gamma", "bias", "lambd")
    }
    d.node(d.data(d.shape(), FLOATS), approximate=d.maybe(d.pick("none", "tanh")), **numbers)


@draws("IsInf")
def is_inf(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1))
    x = np.where(abs(x) > 1, np.copysign(np.inf, x), x).astype("float32")
    d.node(x, detect_negative=d.flag(), detect_positive=d.flag())


@draws("Add Sub Mul Equal Greater GreaterOrEqual Less LessOrEqual", 2)
def binary(d: OnnxDrawing) -> None:
    dtype = d.pick(*ANY_TYPE)
    d.node(*(d.data(shape, dtype) for shape in d.broadcasting(2)))


@draws("Div Mod", 3)
def division(d: OnnxDrawing) -> None:
    dtype = d.pick(*NUMBERS, "int32", "int64")
    a, b = (d.data(shape, dtype) for shape in d.broadcasting(2))
    d.node(a, d.nonzero(b), fmod=1 if a.dtype.kind == "f" else d.flag())


@draws("Pow", 3)
def power(d: OnnxDrawing) -> None:
    shapes = d.broadcasting(2)
    base = d.data(shapes[0], SIGNED)
    dtype = d.pick(base.dtype.name, *SIGNED) if d.opset >= 12 else base.dtype.name
    fraction = base.dtype.kind == "f" and dtype.startswith("f") and d.chance()
    d.node(base, d.data(shapes[1], dtype) if fraction else d.integers(shapes[1], 0, 3, dtype))


@draws("And Or Xor Not BitwiseAnd BitwiseOr BitwiseXor BitwiseNot")
def logic(d: OnnxDrawing) -> None:
    dtype = d.pick("int32", "int64", "uint8", "int8") if "Bitwise" in d.op else "bool"
    d.node(*(d.data(shape, dtype) for shape in d.broadcasting(1 if "Not" in d.op else 2)))


@draws("BitShift")
def shift(d: OnnxDrawing) -> None:
    dtype, (a, b) = d.pick("uint8", "uint32", "uint64"), d.broadcasting(2)
    d.node(d.data(a, dtype), d.integers(b, 0, 7, dtype), direction=d.pick("LEFT", "RIGHT"))


@draws("Max Min Sum Mean", 2)
def variadic(d: OnnxDrawing) -> None:
    dtype = d.pick(*SIGNED)
    d.node(*(d.data(shape, dtype) for shape in d.broadcasting(d.number(1, 4))))


@draws("Where", 2)
def where(d: OnnxDrawing) -> None:
    dtype, (condition, a, b) = d.pick(*NUMBERS), d.broadcasting(3)
    d.node(d.data(condition, "bool"), d.data(a, dtype), d.data(b, dtype))


@draws("PRelu", 3)
def prelu(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), FLOATS)
    d.node(x, d.data(d.broadcast_from(x.shape), x.dtype.name))


@draws("Clip", 4)
def clip(d: OnnxDrawing) -> None:
    x = d.data(d.shape(), NUMBERS)
    low, high = (
        d.maybe(floats(abs(v) if x.dtype.kind == "u" else v, x.dtype), 0.7)
        for v in (d.pick(-1.5, 0, 2), d.pick(1, 2.5, 6))
    )
    d.node(x, min=low, max=high)


@draws("Cast CastLike", 3)
def cast(d: OnnxDrawing) -> None:
    x, to = d.data(d.shape(), ANY_TYPE), np.dtype(d.pick(*sorted(set(ANY_TYPE))))
    x = np.asarray(abs(x)) if to.kind == "u" else x  # anything else is undefined
    like = [d.data(d.shape(), to.name)] if d.op == "CastLike" else []
    d.node(x, *like, to=helper.np_dtype_to_tensor_dtype(to), saturate=d.maybe(1, 0.2))


@draws("Dropout")
def dropout(d: OnnxDrawing) -> None:
    training = d.maybe(Setting(np.array(False)))
    results = d.number(1, 2) if d.opset >= 12 else 1
    d.node(d.data(d.shape()), ratio=d.maybe(floats(0.3)), training_mode=training, results=results)


# Along axes


@draws("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd", 4)
@draws("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare", 2)
def reduction(d: OnnxDrawing) -> None:
    x = d.data(d.shape(0, 3 if d.op == "ReduceProd" else 5), FLOATS if "L" in d.op else SIGNED)
    x = np.asarray(np.clip(x, -2, 2)) if d.op == "ReduceProd" else x
    axes = d.maybe(d.axes(x.ndim, 0 if d.chance(0.2) else 1), 0.85)
    d.node(x, axes=axes, keepdims=d.flag(), noop_with_empty_axes=d.maybe(d.flag(), 0.4))


@draws("ArgMax ArgMin", 2)
def arg_max(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), NUMBERS)
    d.node(x, axis=d.maybe(d.axis(x.ndim), 0.8), keepdims=d.flag(), select_last_index=d.flag())


@draws("Softmax LogSoftmax Hardmax LpNormalization", 3)
def softmax(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), FLOATS)
    x = x * x.dtype.type(d.pick(1, 1, 30))
    d.node(x, axis=d.maybe(d.axis(x.ndim), 0.75), p=d.maybe(d.number(1, 2)))


@draws("CumSum", 3)
def cumulative(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), SIGNED)
    axis = Setting(np.array(d.axis(x.ndim), d.pick("int32", "int64")))
    d.node(x, axis, exclusive=d.flag(), reverse=d.flag())


@draws("TopK", 3)
def top_k(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), SIGNED)
    axis = d.maybe(d.axis(x.ndim))
    k = d.number(1, x.shape[-1 if axis is None else axis])
    count: dict[str, Any] = {"k": k} if d.opset < 10 else {"K": [k]}
    d.node(x, axis=axis, largest=d.flag(), sorted=d.maybe(1), results=2, **count)


# Moving data


@draws("Reshape", 3)
def reshape(d: OnnxDrawing) -> None:
    x = d.data(d.shape(), ANY_TYPE)
    cut = d.number(0, x.ndim)
    sizes = [*x.shape[:cut], math.prod(x.shape[cut:])] if d.chance() else [*x.shape[::-1], 1]
    sizes = [0 if x.shape[a : a + 1] == (n,) and d.chance(0.3) else n for a, n in enumerate(sizes)]
    if d.chance():
        sizes[d.number(0, len(sizes) - 1)] = -1
    d.node(x, shape=[] if x.size == 1 and d.chance() else sizes, allowzero=d.maybe(d.flag(), 0.3))


@draws("Flatten", 2)
def flatten(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), ANY_TYPE)
    d.node(x, axis=d.pick(None, x.ndim, d.axis(x.ndim), d.axis(x.ndim)))


@draws("Squeeze", 2)
def squeeze(d: OnnxDrawing) -> None:
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    d.node(d.data(shape, ANY_TYPE), axes=d.maybe(axes[: d.number(1, len(axes))], 0.8))


@draws("Unsqueeze", 3)
def unsqueeze(d: OnnxDrawing) -> None:
    x, count = d.data(d.shape(0, 3), ANY_TYPE), d.number(1, 3)
    d.node(x, axes=d.axes(x.ndim + count, count)[:count])


@draws("Transpose")
def transpose(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), ANY_TYPE)
    d.node(x, perm=d.maybe(d.permutation(x.ndim), 0.8))


@draws("Concat", 3)
def concat(d: OnnxDrawing) -> None:
    shape, dtype, parts = d.shape(1), d.pick(*ANY_TYPE), []
    axis = d.axis(len(shape))
    for position in range(d.number(1, 4)):
        shape[axis] = d.number(0 if position else 1, 3)
        parts.append(d.data(shape, dtype))
    d.node(*parts, axis=axis)


@draws("Split", 4)
def split(d: OnnxDrawing) -> None:
    shape, sizes = d.shape(1), d.parts(d.number(1, 3))
    axis = d.maybe(d.axis(len(shape)), 0.8)
    shape[axis or 0] = sum(sizes)
    x, listed = d.data(shape, ANY_TYPE), d.maybe(sizes)
    d.node(
        x, axis=axis, split=listed, num_outputs=None if listed else len(sizes), results=len(sizes)
    )


@draws("Slice", 6)
def slices(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), ANY_TYPE)
    axes = d.maybe(d.axes(x.ndim), 0.75)
    sizes = [x.shape[axis] for axis in axes or range(d.number(1, x.ndim))]
    steps = d.maybe([d.pick(1, 1, 2, 3, -1, -2) for _ in sizes]) if d.opset >= 10 else None
    starts, ends = [], []
    for size, step in zip(sizes, steps or [1] * len(sizes), strict=True):
        starts.append(d.pick(d.number(-size, size - 1), 0 if step > 0 else -1, -99 * step))
        ends.append(d.pick(d.number(-size, size), 99 * step, _END if step > 0 else -_END))
    d.node(x, starts=starts, ends=ends, axes=axes, steps=steps)


@draws("Pad", 6)
def pad(d: OnnxDrawing) -> None:
    x = d.data([size + 2 for size in d.shape(1, 4)], NUMBERS)
    axes = d.maybe(d.axes(x.ndim), 0.4) if d.opset >= 18 else None
    pads = [d.pick(0, 0, 0, 1, 2, -1 if d.chance(0.3) else 1) for _ in 2 * list(axes or x.shape)]
    mode = d.pick(None, "constant", "reflect", "edge", "wrap" if d.opset >= 19 else None)
    value = d.maybe(floats(d.pick(0, 2.5), x.dtype))
    d.node(x, pads=pads, mode=mode, value=value, constant_value=value, axes=axes)


@draws("Expand", 2)
def expand(d: OnnxDrawing) -> None:
    shape, target = d.broadcasting(2)
    d.node(d.data(shape, ANY_TYPE), shape=target)


@draws("Tile")
def tile(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), ANY_TYPE)
    d.node(x, repeats=d.numbers(x.ndim, 1, 3))


@draws("Shape", 2)
def shape_of(d: OnnxDrawing) -> None:
    d.node(d.data(d.shape(1)), start=d.maybe(d.number(-6, 2)), end=d.maybe(d.number(-2, 6)))


def _indices(d: OnnxDrawing, shape: Any, size: Any, dtype: str = "") -> Array:
    low = np.negative(size) if d.opset >= 11 and d.chance() else 0
    return d.integers(shape, low, np.subtract(size, 1), dtype or d.pick("int64", "int64", "int32"))


@draws("Gather", 5)
def gather(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), ANY_TYPE)
    axis = d.maybe(d.axis(x.ndim), 0.8)
    d.node(x, _indices(d, d.shape(0, 2), x.shape[axis or 0]), axis=axis)


@draws("GatherElements", 3)
def gather_elements(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), NUMBERS)
    axis = d.maybe(d.axis(x.ndim), 0.8)
    shape = [d.pick(size, d.number(1, size)) for size in x.shape]
    d.node(x, _indices(d, shape, x.shape[axis or 0]), axis=axis)


@draws("GatherND", 3)
def gather_nd(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), NUMBERS)
    batch = d.number(0, x.ndim - 1) if d.opset >= 12 and d.chance(0.4) else 0
    sizes = x.shape[batch : d.number(batch + 1, x.ndim)]
    shape = [*x.shape[:batch], *d.shape(0, 2), len(sizes)]
    d.node(x, _indices(d, shape, sizes, "int64"), batch_dims=batch or None)


def _reduction(d: OnnxDrawing) -> str | None:
    return d.pick(None, "none", "add", "mul", *(("max", "min") if d.opset >= 18 else ()))


@draws("ScatterElements Scatter", 3)
def scatter_elements(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), SIGNED)
    axis = d.maybe(d.axis(x.ndim), 0.8)
    size, shape = x.shape[axis or 0], [d.pick(n, d.number(1, n)) for n in x.shape]
    places = np.argsort(d.distinct(shape), axis or 0) - size * (d.opset >= 11 and d.chance())
    d.node(x, places, d.data(shape, x.dtype.name), axis=axis, reduction=_reduction(d))


@draws("ScatterND", 3)
def scatter_nd(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 4), SIGNED)
    sizes = x.shape[: d.number(1, x.ndim)]
    flat = d.permutation(math.prod(sizes))[: d.number(1, 4)]
    places = np.stack(np.unravel_index(flat, sizes), -1) - np.multiply(sizes, d.chance(0.3))
    places = d.pick(places, places, places[None], places[0])
    updates = d.data([*places.shape[:-1], *x.shape[len(sizes) :]], x.dtype.name)
    d.node(x, places, updates, reduction=_reduction(d))


@draws("OneHot", 3)
def one_hot(d: OnnxDrawing) -> None:
    depth, dtype = d.number(2, 5), d.pick("int64", "int64", "float32")
    x = d.integers(d.shape(1, 3), -depth if d.opset >= 11 else 0, depth, dtype)
    values = floats(d.pick([0, 1], [2, 5]), d.pick("float32", "int64", "int32"))
    size = floats(d.pick(depth, [depth]), d.pick("int64", "float32"))
    d.node(x, size, values, axis=d.maybe(d.axis(x.ndim + 1)))


@draws("Compress")
def compress(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 3))
    axis = d.maybe(d.axis(x.ndim))
    size = x.size if axis is None else x.shape[axis]
    d.node(x, d.data([d.pick(size, d.number(1, size))], "bool"), axis=axis)


@draws("Trilu", 2)
def triangle(d: OnnxDrawing) -> None:
    d.node(d.data(d.shape(2, 4), SIGNED), d.maybe(ints(d.number(-3, 3))), upper=d.flag())


@draws("EyeLike", 2)
def eye(d: OnnxDrawing) -> None:
    d.node(
        d.data(d.shape(2, 2), SIGNED), k=d.maybe(d.number(-2, 2)), dtype=d.maybe(d.pick(1, 6, 7))
    )


@draws("ReverseSequence", 2)
def reverse_sequence(d: OnnxDrawing) -> None:
    x, time = d.data(d.shape(2, 4), SIGNED), d.number(0, 1)
    lengths = d.integers([x.shape[1 - time]], 1, x.shape[time])
    d.node(
        x, lengths, **({"time_axis": time, "batch_axis": 1 - time} if time or d.chance() else {})
    )


@draws("DepthToSpace SpaceToDepth", 2)
def blocks(d: OnnxDrawing) -> None:
    block, (n, c, h, w) = d.number(1, 3), d.numbers(4, 1, 3)
    shape = [n, c * block**2, h, w] if d.op == "DepthToSpace" else [n, c, h * block, w * block]
    d.node(d.data(shape, FLOATS), blocksize=block, mode=d.maybe(d.pick("DCR", "CRD")))


@draws("CenterCropPad")
def centre(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1, 3))
    axes = d.maybe(d.axes(x.ndim))
    d.node(x, shape=d.numbers(len(axes or x.shape), 1, 6), axes=axes)


@draws("Range")
def arange(d: OnnxDrawing) -> None:
    dtype, step = d.pick(*SIGNED), d.pick(1, 2, -1.5, 1.25)
    d.node(*(np.array(value, dtype) for value in (d.pick(0, 1.5), 7 * step, step)))


@draws("ConstantOfShape")
def filled(d: OnnxDrawing) -> None:
    value = numpy_helper.from_array(d.data([1], ANY_TYPE))
    d.node(np.array(d.shape(1), "int64"), value=d.maybe(value))


@draws("Unique")
def unique(d: OnnxDrawing) -> None:
    x = d.integers(d.shape(1, 2), 0, 3, d.pick("float32", "int64"))
    d.node(x, sorted=d.flag(), axis=d.maybe(d.axis(x.ndim), 0.3), results=d.number(1, 4))


# Layers


def product_shapes(d: OnnxDrawing) -> tuple[list[int], list[int]]:
    (m, k, n), (left, right) = d.numbers(3, 1, 4), d.broadcasting(2, 3)
    return d.pick(*[[*left, m, k]] * 5, [k]), d.pick(*[[*right, k, n]] * 4, [k, n], [k, n], [k])


@draws("MatMul", 5)
def matmul(d: OnnxDrawing) -> None:
    dtype = d.pick(*SIGNED)
    d.node(*(d.data(shape, dtype) for shape in product_shapes(d)))


@draws("Gemm", 4)
def gemm(d: OnnxDrawing) -> None:
    (m, k, n), dtype, flip_a, flip_b = d.numbers(3, 1, 4), d.pick(*FLOATS), d.flag(), d.flag()
    a, b = d.data([k, m] if flip_a else [m, k], dtype), d.data([n, k] if flip_b else [k, n], dtype)
    bias = d.maybe(d.data(d.broadcast_from([m, n]), dtype), 0.8)
    alpha, beta = (d.maybe(d.pick(0.0, 0.5, 1.0, 2.0)) for _ in "ab")
    d.node(a, b, bias, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)


EQUATIONS = (
    *("ij,jk->ik", "bij,bjk->bik", "ij->ji", "ii->i", "ii", "ij,kj", "bhij,bhkj->bhik", "i,j->ij"),
    *("...ij,...jk->...ik", "ij->", "bi, bi -> b", "ij,jk,kh->ih", "ji", "...i->...", "kj,ji"),
)


def einsum_shapes(equation: str) -> list[list[int]]:
    sizes = {"i": 2, "j": 3, "k": 4, "b": 2, "h": 3}
    terms = equation.replace("...", "bh").replace(" ", "").partition("->")[0].split(",")
    return [[sizes[letter] for letter in term] for term in terms]


@draws("Einsum", 3)
def einsum(d: OnnxDrawing) -> None:
    equation = d.pick(*EQUATIONS)
    d.node(*map(d.data, einsum_shapes(equation)), equation=equation)


def window(d: OnnxDrawing, kernel: list[int], *, dilates: bool = True) -> dict[str, Any]:
    """onnxruntime pads a dilated window for auto_pad against the specification, so none is."""
    rank, auto = len(kernel), d.pick(*[None] * 4, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    settings: dict[str, Any] = {"auto_pad": auto, "strides": d.maybe(d.numbers(rank, 1, 3))}
    if auto in (None, "NOTSET"):
        settings["pads"] = d.maybe([d.number(0, size - 1) for size in kernel * 2], 0.7)
    if (auto or "").startswith("SAME") and d.op in (
        "LpPool",
        "ConvTranspose",
        "QLinearAveragePool",
    ):
        # For a stride beyond the window, onnxruntime's padding is not the specification's either.
        settings["strides"] = d.maybe([d.number(1, size) for size in kernel])
    if dilates and not (auto or "").startswith("SAME"):
        settings["dilations"] = d.maybe(d.numbers(rank, 1, 2), 0.4)
    return settings


def convolution_shapes(d: OnnxDrawing) -> tuple[list[int], list[int], dict[str, Any]]:
    rank, group = d.pick(1, 2, 2, 2, 3), d.pick(1, 1, 2, 3)
    kernel, inner, outer = d.numbers(rank, 1, 3), d.number(1, 2), d.number(1, 2)
    settings = {"group": group if group > 1 else d.maybe(1), "kernel_shape": d.maybe(kernel)}
    data = [d.number(1, 2), inner * group, *d.numbers(rank, 5, 7)]
    return data, [outer * group, inner, *kernel], {**settings, **window(d, kernel)}


@draws("Conv", 8)
def convolution(d: OnnxDrawing) -> None:
    data, kernel, settings = convolution_shapes(d)
    d.node(d.data(data), d.data(kernel), d.maybe(d.data(kernel[:1])), **settings)


@draws("ConvTranspose", 8)
def transposed(d: OnnxDrawing) -> None:
    data, kernel, settings = convolution_shapes(d)
    data = [data[0], kernel[0], *(size - 3 for size in data[2:])]
    strides = settings["strides"] or [1] * len(kernel[2:])
    settings["output_padding"] = d.maybe([d.number(0, stride - 1) for stride in strides], 0.4)
    if d.chance(0.3):
        full = [s * (n - 1) + k for s, n, k in zip(strides, data[2:], kernel[2:], strict=True)]
        settings.update(output_shape=[size - d.number(-1, 2) for size in full], pads=None)
    bias = d.maybe(d.data([kernel[1] * (settings["group"] or 1)]))
    d.node(d.data(data), d.data(kernel), bias, **settings)


@draws("MaxPool AveragePool", 7)
@draws("LpPool", 3)
def pool(d: OnnxDrawing) -> None:
    kernel = d.numbers(d.pick(1, 2, 2, 2, 3), 1, 3)
    x = d.data([*d.numbers(2, 1, 2), *d.numbers(len(kernel), 5, 8)])
    settings = window(d, kernel)
    ceil = d.flag() if settings["auto_pad"] in (None, "NOTSET") else None
    settings.update(ceil_mode=ceil, count_include_pad=d.flag(), p=d.maybe(d.number(1, 3)))
    d.node(x, kernel_shape=kernel, storage_order=d.maybe(d.flag(), 0.2), **settings)


@draws("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(d: OnnxDrawing) -> None:
    d.node(d.data(d.shape(3)), p=d.maybe(d.number(1, 3)))


@draws("MaxUnpool")
def unpool(d: OnnxDrawing) -> None:
    n, c, h, w = d.numbers(4, 1, 3)
    places = np.arange(n * c * h * w * 4).reshape(n, c, h, 2, w, 2)[:, :, :, 1, :, 0]
    shape = d.maybe(ints([n, c, 2 * h, 2 * w]))
    d.node(d.data([n, c, h, w]), places, shape, kernel_shape=[2, 2], strides=[2, 2])


def _epsilon(d: OnnxDrawing) -> float | None:
    return d.maybe(d.pick(1e-3, 0.1))


@draws("BatchNormalization InstanceNormalization", 2)
def batch_norm(d: OnnxDrawing) -> None:
    x = d.data(d.shape(2), FLOATS)
    count = 4 if d.op == "BatchNormalization" else 2
    statistics = [d.uniform(x.shape[1:2], 0.2, 2, x.dtype) for _ in range(count)]
    d.tolerance = 1e-3
    d.node(x, *statistics, epsilon=_epsilon(d), momentum=d.maybe(0.9), spatial=d.maybe(1))


@draws("LayerNormalization RMSNormalization", 4)
def layer_norm(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1), FLOATS)
    axis = d.maybe(d.axis(x.ndim))
    shape = x.shape[-1 if axis is None else axis :]
    scale, bias = (
        d.data(d.pick(shape, shape, d.broadcast_from(shape)), x.dtype.name) for _ in "sb"
    )
    centres = d.op == "LayerNormalization"
    rest = [d.maybe(bias)] if centres else []
    d.tolerance = 1e-3
    d.node(
        x, scale, *rest, axis=axis, epsilon=_epsilon(d), results=d.pick(1, 1, 3) if centres else 1
    )


@draws("GroupNormalization")
def group_norm(d: OnnxDrawing) -> None:
    groups = d.number(1, 3)
    x = d.data([2, groups * d.number(1, 2), *d.numbers(d.number(1, 3), 2, 3)])
    d.node(x, d.data(x.shape[1:2]), d.data(x.shape[1:2]), num_groups=groups, epsilon=_epsilon(d))


@draws("MeanVarianceNormalization")
def mean_variance(d: OnnxDrawing) -> None:
    d.tolerance = 1e-3
    d.node(d.distinct(d.numbers(4, 2, 3)), axes=d.maybe(sorted(a % 4 for a in d.axes(4))))


@draws("LRN", 2)
def response_norm(d: OnnxDrawing) -> None:
    numbers: dict[str, Any] = {key: d.maybe(d.pick(0.5, 1.5)) for key in ("alpha", "beta", "bias")}
    d.node(d.data(d.shape(4, 4)), size=d.pick(1, 3, 5), **numbers)


@draws("Resize", 12)
@draws("Upsample", 4)
def resize(d: OnnxDrawing) -> None:
    shape = [*d.numbers(2, 1, 2), *d.numbers(d.pick(1, 2, 2, 2, 2, 3), 2, 6)]
    factors = (1, 1.5, 2, 2, 2.5, 3, *((0.5, 0.75) if d.op == "Resize" else ()))
    scales = [1.0, 1.0, *(float(d.pick(*factors)) for _ in shape[2:])]
    cubic = "cubic" if d.opset >= 11 else None
    x, mode = d.data(shape), d.pick(None, "nearest", "linear", "linear", cubic)
    if d.opset < 11:
        d.node(x, scales=floats(scales), mode=mode)
        return
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    transforms += ["half_pixel_symmetric"] * (d.opset >= 19) + ["tf_crop_and_resize"]
    transform = d.pick(None, *transforms)
    if transform == "tf_crop_and_resize":  # onnxruntime does not crop an axis that keeps its size
        scales[2:] = [d.pick(0.5, 2.0, 2.5) for _ in shape[2:]]
    axes = d.maybe(list(range(2, len(shape))), 0.3) if d.opset >= 18 else None
    first = 2 if axes else 0
    nothing = floats([]) if d.opset < 13 or d.chance(0.3) else None
    roi = floats([0, 0, *[0.2] * len(shape[2:])][first:] + [1, 1, *[0.9] * len(shape[2:])][first:])
    sizes = [int(size * scale) for size, scale in zip(shape, scales, strict=True)][first:]
    by_size = transform == "tf_crop_and_resize" or d.chance()
    d.node(
        x,
        roi if transform == "tf_crop_and_resize" else nothing,
        nothing if by_size else floats(scales[first:]),
        ints(sizes) if by_size else None,
        mode=mode,
        axes=axes,
        coordinate_transformation_mode=transform,
        nearest_mode=d.maybe(d.pick("floor", "ceil", "round_prefer_ceil", "round_prefer_floor")),
        cubic_coeff_a=d.maybe(-0.5),
        exclude_outside=d.flag() if mode == "cubic" else None,
        antialias=d.maybe(1, 0.2),
        keep_aspect_ratio_policy=d.maybe(d.pick("not_larger", "not_smaller"))
        if axes and by_size
        else None,
    )


@draws("GridSample", 4)
def grid_sample(d: OnnxDrawing) -> None:
    modes = ("linear", "nearest", "cubic") if d.opset >= 20 else ("bilinear", "nearest", "bicubic")
    x = d.data([d.number(1, 2), 2, *d.numbers(2, 2, 5)])
    grid = d.uniform([x.shape[0], 2, 3, 2], -1.4, 1.4)
    padding = d.pick(None, "zeros", "border", "reflection")
    d.node(x, grid, mode=d.pick(None, *modes), padding_mode=padding, align_corners=d.flag())


@draws("RoiAlign", 2)
def roi_align(d: OnnxDrawing) -> None:
    boxes = np.concatenate([d.uniform([2, 2], 0, 2), d.uniform([2, 2], 4.5, 7)], 1)
    d.node(
        d.data([2, 2, 8, 8]),
        boxes,
        d.integers([2], 0, 1),
        output_height=d.maybe(2),
        output_width=d.maybe(3),
        sampling_ratio=d.maybe(d.number(0, 2)),
        spatial_scale=d.maybe(0.5),
        coordinate_transformation_mode=d.maybe(d.pick("half_pixel", "output_half_pixel")),
    )


@draws("RNN GRU LSTM", 2)
def recurrent(d: OnnxDrawing) -> None:
    (steps, batch, width), hidden = d.numbers(3, 1, 2), d.number(2, 3)
    direction = d.pick(None, "forward", "reverse", "bidirectional")
    sides, gates = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op]

    def weight(*shape: int) -> Setting:
        return Setting(d.uniform([sides, *shape], -1, 1))

    states = [d.maybe(d.data([sides, batch, hidden]), 0.5) for _ in range(1 + (d.op == "LSTM"))]
    functions = [d.pick("Tanh", "Sigmoid", "Relu") for _ in range(max(gates - 1, 1) * sides)]
    d.node(
        d.data([steps + 1, batch, width]),
        weight(gates * hidden, width),
        weight(gates * hidden, hidden),
        d.maybe(weight(2 * gates * hidden)),
        d.maybe(d.integers([batch], 1, steps + 1, "int32"), 0.3),
        *states,
        P=d.maybe(weight(3 * hidden), 0.3),
        hidden_size=hidden,
        direction=direction,
        activations=d.maybe(functions, 0.25),
        linear_before_reset=d.flag(),
        clip=d.maybe(0.7, 0.15),
        results=d.number(1, 1 + len(states)),
    )


@draws("Attention", 2)
def attention(d: OnnxDrawing) -> None:
    (batch, queries, keys), heads = d.numbers(3, 1, 3), d.pick(1, 2)
    q, k, v = d.data([batch, 2, queries, 4]), *(d.data([batch, heads, keys, 4]) for _ in "kv")
    mask = d.maybe(d.data([queries, keys]))
    d.node(q, k, v, mask, is_causal=d.flag(), scale=d.maybe(0.3), softcap=d.maybe(2.0, 0.3))


# Quantised


def quantisation(d: OnnxDrawing, dtype: str, *shape: int, scale: float = 0.05) -> list[Setting]:
    """A scale and a zero point."""
    middle = 128 if dtype == "uint8" else 0
    zero = d.integers(shape, middle - 9, middle + 9, dtype)
    return [Setting(d.uniform(shape, scale / 2, scale)), Setting(zero)]


def reduced_range(d: OnnxDrawing, shape: list[int], dtype: str) -> Array:
    """Seven bits of int8, as onnxruntime's products with uint8 saturate on some processors."""
    return d.integers(shape, -64, 63, dtype) if dtype == "int8" else d.whole_range(shape, dtype)


def byte_type(d: OnnxDrawing) -> str:
    return d.pick("uint8", "int8")


@draws("QuantizeLinear DequantizeLinear", 5)
def quantise(d: OnnxDrawing) -> None:
    shape, dtype = d.shape(1, 4), byte_type(d)
    x = d.data(shape) if d.op == "QuantizeLinear" else d.whole_range(shape, dtype)
    axis = d.maybe(d.axis(len(shape)), 0.8)
    per_axis = (d.opset >= 13 or d.domain) and d.chance()
    sizes = [shape[1 if axis is None else axis]] if per_axis else d.pick([], [], [1])
    scale, zero = quantisation(d, dtype, *sizes)
    d.steps = 1
    d.node(x, scale, d.maybe(zero, 0.8), axis=axis)


@draws("DynamicQuantizeLinear")
def dynamic_quantise(d: OnnxDrawing) -> None:
    x = d.data(d.shape(1))
    d.steps = 1
    d.node(d.pick(x, x, abs(x), -abs(x)), results=3)


@draws("MatMulInteger QLinearMatMul", 4)
def integer_product(d: OnnxDrawing) -> None:
    types, shapes = (byte_type(d), byte_type(d)), product_shapes(d)
    a, b = d.whole_range(shapes[0], types[0]), reduced_range(d, shapes[1], types[1])
    a = reduced_range(d, shapes[0], "int8") if types == ("int8", "uint8") else a
    columns = b.shape[-1:] if b.ndim == 2 and d.chance(0.3) else ()
    of_a, of_b = quantisation(d, types[0]), quantisation(d, types[1], *columns)
    if d.op == "MatMulInteger":
        d.node(a, b, d.maybe(of_a[1], 0.8), d.maybe(of_b[1], 0.8))
        return
    d.steps = 1
    d.node(a, *of_a, b, *of_b, *quantisation(d, types[0], scale=0.4))


@draws("ConvInteger QLinearConv", 4)
def integer_convolution(d: OnnxDrawing) -> None:
    (data, kernel, settings), types = convolution_shapes(d), (byte_type(d), byte_type(d))
    x, w = d.whole_range(data, types[0]), Setting(reduced_range(d, kernel, types[1]))
    x = reduced_range(d, data, "int8") if types == ("int8", "uint8") else x
    of_x, of_w = quantisation(d, types[0]), quantisation(d, types[1])
    if d.op == "ConvInteger":
        d.node(x, w, d.maybe(of_x[1], 0.8), d.maybe(of_w[1], 0.8), **settings)
        return
    if d.chance():
        of_w = [
            quantisation(d, types[1], kernel[0])[0],
            floats([of_w[1].array] * kernel[0], types[1]),
        ]
    bias = d.maybe(Setting(d.integers(kernel[:1], -999, 999, "int32")))
    d.steps = 1
    d.node(x, *of_x, w, *of_w, *quantisation(d, types[0], scale=0.8), bias, **settings)
