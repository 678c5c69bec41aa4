"""Draws a TFLite file of one operator, float or quantised, and runs it in TFLite's interpreter."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tflite

from benchmarks.differential.drawing import (
    Array,
    Drawing,
    Generated,
    Generators,
    Setting,
    described,
)
from benchmarks.differential.tensorflow_operators import batch_blocks, ints
from partdiff.worker.frontends.tflite.tflite_graph import (
    OPTIONS,
    TfliteGraph,
    TfliteOperator,
    TfliteTensor,
)
from partdiff.worker.frontends.tflite.tflite_write import write

_NUMBERS = ("float32",) * 6 + ("int32", "int64")
_TABLES = {
    **{name.upper().removesuffix("OPTIONS"): name for name in OPTIONS.values()},
    **dict.fromkeys(("MAXPOOL2D", "AVERAGEPOOL2D", "L2POOL2D"), "Pool2DOptions"),
    **dict.fromkeys(("SUM", "MEAN", "REDUCEMAX", "REDUCEMIN", "REDUCEPROD"), "ReducerOptions"),
    **dict.fromkeys(("REDUCEANY", "REDUCEALL"), "ReducerOptions"),
    "L2NORMALIZATION": "L2NormOptions",
}
_FIXED_RANGES = {
    **dict.fromkeys(("SOFTMAX", "LOGISTIC"), (0.0, 255 / 256)),
    **dict.fromkeys(("TANH", "L2_NORMALIZATION"), (-1.0, 127 / 128)),
    "LOG_SOFTMAX": (-255 / 16, 0.0),
}
_LAYERS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
"""With the axis of their weights that has a scale for each channel."""


class TfliteDrawing(Drawing):
    """A generator draws in float. Two files in five are then quantised, as the converter would."""

    def __init__(self, op: str, seed: str) -> None:
        super().__init__(op, seed)
        self.keeps_scale = False
        """Whether TFLite wants one scale for the operands and the results."""
        self._operands: list[Array | Setting | None] = []
        self._results: list[str] = []
        self._options: dict[str, Any] = {}

    def node(self, *operands: Any, results: int = 1, to: Any = None, **options: Any) -> None:
        """`to` is the type of the results, or lists them, if they are not the data's."""
        self._operands, self._options = list(operands), options
        data = next(each for each in operands if isinstance(each, np.ndarray))
        self._results = to if isinstance(to, list) else [to or data.dtype.name] * results

    def activation(self) -> int:
        return self.pick(0, 0, 1, 2, 3)

    def finish(self) -> Generated:
        inputs: list[TfliteTensor | None] = []
        feeds: dict[str, Array] = {}
        for at, operand in enumerate(self._operands):
            array = operand.array if isinstance(operand, Setting) else operand
            tensor = None if array is None else _constant(f"in{at}", array)
            if tensor and isinstance(operand, np.ndarray) and (not feeds or self.chance(0.4)):
                feeds[tensor.name] = operand
            inputs.append(tensor)
        outputs = [TfliteTensor(f"out{at}", dtype) for at, dtype in enumerate(self._results)]
        table = _TABLES.get(self.op.replace("_", ""), "") if self._options else ""
        operator = TfliteOperator(self.op, inputs, outputs, self._options, table)
        content, expected = _run(operator, feeds)
        dtype = self.pick(*["float32"] * 12, *["int8"] * 6, "uint8", "int16")
        steps = 0
        dtype = "float32" if self.op.startswith("FLOOR_") else dtype  # they ignore their scales
        if dtype != "float32" and any(t.dtype == "float32" for t in operator.operands):
            self._quantise(operator, expected, dtype)
            feeds = {t.name: t.array for t in operator.operands if t.name in feeds}
            content, expected = _run(operator, feeds)
            steps = int(outputs[0].quantised) * (256 if dtype == "int16" else 1)
        shown = [
            described(each) + "*" * (f"in{at}" in feeds) for at, each in enumerate(self._operands)
        ]
        scales = [
            (t.dtype, *t.scales[:1], *t.zero_points[:1])
            for t in operator.operands + outputs
            if t.quantised
        ]
        description = f"{self.op}({', '.join(shown)}) {self._options} {scales or ''}"
        return Generated(content, feeds, expected, description, steps)

    def _quantise(self, operator: TfliteOperator, results: list[Array], dtype: str) -> None:
        pairs = [(tensor, tensor.array) for tensor in operator.operands]
        pairs += zip(operator.outputs, results, strict=True)
        reals = {tensor: array for tensor, array in pairs if tensor.dtype == "float32"}
        if not all(np.isfinite(array).all() for array in reals.values()):
            raise ValueError("no scale fits an infinite result")
        every = np.concatenate([array.ravel() for array in reals.values()])
        for tensor, array in reals.items():
            values = every if self.keeps_scale else array * self.pick(1, 1.5, 3)
            ends = min(values.min(), 0), max(values.max(), 0.1)
            if tensor in operator.outputs:
                ends = _FIXED_RANGES.get(self.op, ends)
            _give_range(tensor, dtype, *ends)
        if self.op in _LAYERS:
            self._quantise_layer(operator, reals, dtype)
        for tensor in set(reals) - set(operator.outputs):
            along = [-1 if axis == tensor.axis else 1 for axis in range(reals[tensor].ndim)]
            steps = reals[tensor] / np.reshape(tensor.scales, along) + tensor.zero_points[0]
            limits = np.iinfo(tensor.dtype)
            tensor.data = (
                np.clip(np.rint(steps), limits.min, limits.max).astype(tensor.dtype).tobytes()
            )

    def _quantise_layer(
        self, operator: TfliteOperator, reals: dict[TfliteTensor, Array], dtype: str
    ) -> None:
        data_at, bias_at = (2, 3) if self.op == "TRANSPOSE_CONV" else (0, 2)
        data, kernel = operator.inputs[data_at], operator.inputs[1]
        if dtype != "uint8":
            kernel.axis, sizes = _LAYERS[self.op], abs(reals[kernel])
            peaks = np.moveaxis(sizes, kernel.axis, 0).reshape(sizes.shape[kernel.axis], -1).max(1)
            peaks = np.maximum(peaks if self.chance(0.7) else peaks.max(keepdims=True), 0.1)
            kernel.dtype, kernel.scales, kernel.zero_points = "int8", tuple(peaks / 127), (0,)
        for bias in filter(None, operator.inputs[bias_at:]):
            bias.dtype, bias.zero_points = "int64" if dtype == "int16" else "int32", (0,)
            bias.scales = tuple(scale * data.scales[0] for scale in kernel.scales)


def _give_range(tensor: TfliteTensor, dtype: str, low: float, high: float) -> None:
    tensor.dtype = dtype
    if dtype == "int16":
        peak = 2.0 ** math.ceil(math.log2(max(-low, high)))
        tensor.scales, tensor.zero_points = (peak / 32768,), (0,)
        return
    scale = float(high - low) / 255
    tensor.scales, tensor.zero_points = (scale,), (int(np.iinfo(dtype).min - round(low / scale)),)


def _constant(name: str, array: Array) -> TfliteTensor:
    return TfliteTensor(name, array.dtype.name, list(array.shape), True, array.tobytes())


def _run(operator: TfliteOperator, feeds: dict[str, Array]) -> tuple[bytes, list[Array]]:
    """The file, with the shapes that the interpreter gives its results, and those results."""
    fed = {tensor: tensor.data for tensor in operator.operands if tensor.name in feeds}
    graph = TfliteGraph(list(fed), operator.outputs, [operator])
    for tensor in fed:
        tensor.data = None
    plain = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(
        model_content=write([graph]), experimental_op_resolver_type=plain
    )
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], feeds[detail["name"]])
    interpreter.invoke()
    results = [
        np.asarray(interpreter.get_tensor(d["index"])) for d in interpreter.get_output_details()
    ]
    for tensor, result in zip(operator.outputs, results, strict=True):
        tensor.shape, tensor.settled = list(result.shape), True
    content = write([graph])
    for tensor, data in fed.items():
        tensor.data = data
    return content, results


GENERATORS = draws = Generators[TfliteDrawing]()


@draws(
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 "
    "ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE LOG_SOFTMAX",
    2,
)
def unary(d: TfliteDrawing) -> None:
    x = d.data(d.shape(1, 4))
    d.keeps_scale = d.op == "NEG"  # its kernel takes that for granted
    d.node(abs(x) + np.float32(0.5) if d.op in ("LOG", "RSQRT", "SQRT") else x)


@draws("LEAKY_RELU GELU SOFTMAX L2_NORMALIZATION", 3)
def with_option(d: TfliteDrawing) -> None:
    options: dict[str, Any] = {
        "LEAKY_RELU": {"alpha": d.pick(0.1, 1.5)},
        "GELU": {"approximate": d.chance()},
        "SOFTMAX": {"beta": d.pick(1.0, 1.0, 0.5)},
        "L2_NORMALIZATION": {"fused_activation_function": 0},
    }
    d.node(d.data(d.shape(1, 4)), **options[d.op])


def _pair(d: TfliteDrawing) -> list[Array]:
    dtype = d.pick(*_NUMBERS)
    return [d.data(shape, dtype) for shape in d.broadcasting(2, 4)]


@draws("ADD SUB MUL DIV", 4)
def arithmetic(d: TfliteDrawing) -> None:
    a, b = _pair(d)
    b = np.asarray(np.where(abs(b) < 0.5, 2, b), b.dtype) if d.op == "DIV" else b
    d.node(a, b, fused_activation_function=d.activation())


@draws("MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD ATAN2 POW", 2)
def binary(d: TfliteDrawing) -> None:
    a, b = _pair(d)
    d.keeps_scale = d.op in ("MAXIMUM", "MINIMUM")
    b = d.data(a.shape) if d.op == "ATAN2" else b  # it does not broadcast, nor check that
    d.node(a, d.integers(b.shape, 0, 3, b.dtype) if d.op == "POW" else d.nonzero(b))


@draws("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL")
def comparison(d: TfliteDrawing) -> None:
    d.keeps_scale = True  # otherwise a near tie goes by the kernel's own rounding
    d.node(*_pair(d), to="bool")


@draws("LOGICAL_AND LOGICAL_OR LOGICAL_NOT")
def logic(d: TfliteDrawing) -> None:
    d.node(*(d.data(shape, "bool") for shape in d.broadcasting(1 if "NOT" in d.op else 2, 4)))


@draws("PRELU", 3)
def prelu(d: TfliteDrawing) -> None:
    x = d.data(d.shape(2, 4))
    d.node(x, d.uniform(d.broadcast_from(x.shape[1:]), -1, 1))


@draws("ADD_N")
def add_n(d: TfliteDrawing) -> None:
    shape = d.shape(1)
    d.node(*(d.data(shape) for _ in range(d.number(2, 4))))


@draws("SELECT SELECT_V2", 2)
def select(d: TfliteDrawing) -> None:
    dtype, (condition, a, b) = d.pick(*_NUMBERS), d.broadcasting(3, 4)
    a = a if math.prod(a) > 1 else [2, *[1] * 3]  # of single elements, TFLite keeps no shape
    if d.op == "SELECT":
        condition, b = d.pick(a, a[:1]), a
    d.keeps_scale = True
    d.node(d.data(condition, "bool"), d.data(a, dtype), d.data(b, dtype), to=dtype)


@draws("CAST")
def cast(d: TfliteDrawing) -> None:
    x = d.data(d.shape(1), ("int32", "int64", "bool", "uint8"))
    d.node(x, to=d.pick("float32", "int32", "int64", "bool"))


@draws("SUM MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD", 4)
@draws("REDUCE_ANY REDUCE_ALL")
def reduction(d: TfliteDrawing) -> None:
    x = d.data(d.shape(1, 2 if "PROD" in d.op else 4), "bool" if "_A" in d.op else _NUMBERS)
    d.keeps_scale = d.op in ("REDUCE_MAX", "REDUCE_MIN")
    axes = d.axis(x.ndim) if d.chance(0.25) else d.axes(x.ndim, d.pick(0, 1, 1, 1))
    d.node(np.clip(x, -2, 2) if "PROD" in d.op else x, ints(axes), keep_dims=d.chance())


@draws("ARG_MAX ARG_MIN", 2)
def arg_max(d: TfliteDrawing) -> None:
    x, to = d.data(d.shape(1, 4), _NUMBERS), d.pick("int32", "int64")
    axis = d.axis(x.ndim)
    d.node(x, ints(d.pick(axis, [axis])), to=to, output_type=getattr(tflite.TensorType, to.upper()))


@draws("CUMSUM", 2)
def cumulative(d: TfliteDrawing) -> None:
    x = d.data(d.shape(1, 4), _NUMBERS)
    d.node(x, ints(d.axis(x.ndim)), exclusive=d.chance(), reverse=d.chance())


@draws("TOPK_V2", 2)
def top_k(d: TfliteDrawing) -> None:
    x = _moved(d)
    d.node(x, ints(d.number(1, x.shape[-1])), to=[x.dtype.name, "int32"])


def _moved(d: TfliteDrawing, shape: list[int] | None = None) -> Array:
    """The operand of an operator that only moves data."""
    d.keeps_scale = True
    return d.data(shape or d.shape(1, 4), _NUMBERS)


@draws("RESHAPE", 2)
def reshape(d: TfliteDrawing) -> None:
    x = _moved(d)
    cut = d.number(0, x.ndim)
    sizes = np.array([*x.shape[:cut], d.pick(-1, math.prod(x.shape[cut:]))], "int32")
    if d.chance(0.3):
        d.node(x, new_shape=sizes)
    else:
        d.node(x, Setting(sizes))


@draws("SQUEEZE", 2)
def squeeze(d: TfliteDrawing) -> None:
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    d.node(_moved(d, shape), squeeze_dims=np.array(axes[: d.number(0, len(axes))], "int32"))


@draws("EXPAND_DIMS TRANSPOSE TILE REVERSE_V2 BROADCAST_TO", 2)
def with_operand(d: TfliteDrawing) -> None:
    x = _moved(d)
    operands = {
        "EXPAND_DIMS": d.axis(x.ndim + 1),
        "TRANSPOSE": [d.from_either_end(axis, x.ndim) for axis in d.permutation(x.ndim)],
        "TILE": d.numbers(x.ndim, 1, 3),
        "REVERSE_V2": d.axes(x.ndim),
        "BROADCAST_TO": [*d.shape(0, 1), *(3 if size == 1 else size for size in x.shape)],
    }
    d.node(x, ints(operands[d.op]))


@draws("CONCATENATION PACK", 3)
def concat(d: TfliteDrawing) -> None:
    x = _moved(d)
    parts = [x, *(d.data(x.shape, x.dtype.name) for _ in range(d.number(0, 2)))]
    if d.op == "PACK":
        d.node(*parts, axis=d.axis(x.ndim + 1), values_count=len(parts))
    else:
        d.node(*parts, axis=d.axis(x.ndim))


@draws("UNPACK", 2)
def unpack(d: TfliteDrawing) -> None:
    x = _moved(d)
    axis = d.axis(x.ndim)
    d.node(x, axis=axis, num=x.shape[axis], results=x.shape[axis])


@draws("SPLIT SPLIT_V", 2)
def split(d: TfliteDrawing) -> None:
    shape, sizes = d.shape(1, 4), d.parts(d.number(1, 3))
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    if d.chance(0.4):
        sizes[d.number(0, len(sizes) - 1)] = -1
    x = _moved(d, shape)
    operands = (ints(axis), x) if d.op == "SPLIT" else (x, ints(sizes), ints(axis))
    d.node(*operands, num_splits=len(sizes), results=len(sizes))


@draws("SLICE", 2)
def slices(d: TfliteDrawing) -> None:
    x = _moved(d)
    begin = [d.number(0, size - 1) for size in x.shape]
    sizes = [d.pick(-1, d.number(1, n - b)) for n, b in zip(x.shape, begin, strict=True)]
    d.node(x, ints(begin), ints(sizes))


@draws("STRIDED_SLICE", 10)
def strided_slice(d: TfliteDrawing) -> None:
    x = _moved(d)
    bounds, masks = d.strided_slice(x.shape)
    d.node(x, *map(ints, bounds), **masks)


@draws("PAD PADV2 MIRROR_PAD", 3)
def pad(d: TfliteDrawing) -> None:
    x = _moved(d, [size + 2 for size in d.shape(1, 4)])
    margins = ints([d.numbers(2, 0, 2) for _ in x.shape])
    if d.op == "MIRROR_PAD":
        d.node(x, margins, mode=d.number(0, 1))
    else:
        d.node(x, margins, *[Setting(d.data([], x.dtype.name))] * (d.op == "PADV2"))


@draws("GATHER", 4)
def gather(d: TfliteDrawing) -> None:
    x = _moved(d)
    axis = d.axis(x.ndim)
    batch = d.number(0, axis % x.ndim) if d.chance(0.4) else 0
    shape = [*x.shape[:batch], *d.shape(0, 2)]
    indices = d.integers(shape, 0, x.shape[axis] - 1, d.pick("int32", "int64"))
    d.node(x, indices, axis=axis, batch_dims=batch and d.from_either_end(batch, len(shape)))


@draws("GATHER_ND", 2)
def gather_nd(d: TfliteDrawing) -> None:
    x = _moved(d)
    sizes = np.array(x.shape[: d.number(1, x.ndim)])
    d.node(x, d.integers([*d.shape(0, 2), len(sizes)], 0, sizes - 1, "int32"))


@draws("ONE_HOT", 2)
def one_hot(d: TfliteDrawing) -> None:
    x, dtype = d.integers(d.shape(1, 3), -1, 4, "int32"), d.pick(*_NUMBERS)
    on, off = (Setting(np.array(value, dtype)) for value in d.pick((1, 0), (2.5, -1)))
    d.keeps_scale = True
    d.node(x, ints(4), on, off, to=dtype, axis=d.number(-1, x.ndim))


@draws("REVERSE_SEQUENCE")
def reverse_sequence(d: TfliteDrawing) -> None:
    x = _moved(d, d.shape(2, 4))
    time, batch = d.permutation(x.ndim)[:2]
    d.node(
        x, d.integers([x.shape[batch]], 1, x.shape[time], "int32"), seq_dim=time, batch_dim=batch
    )


@draws("DEPTH_TO_SPACE SPACE_TO_DEPTH")
def blocks(d: TfliteDrawing) -> None:
    block, (n, h, w, c) = d.number(2, 3), d.numbers(4, 1, 3)
    shape = [n, h, w, c * block**2] if d.op == "DEPTH_TO_SPACE" else [n, h * block, w * block, c]
    d.node(_moved(d, shape), block_size=block)


@draws("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 2)
def batches(d: TfliteDrawing) -> None:
    shape, block, margins = batch_blocks(d, d.op == "SPACE_TO_BATCH_ND")
    d.node(_moved(d, shape), ints(block), ints(margins))


def _window(d: TfliteDrawing) -> dict[str, Any]:
    strides = {"stride_h": d.number(1, 3), "stride_w": d.number(1, 3)}
    return {"padding": d.number(0, 1), "fused_activation_function": d.activation(), **strides}


@draws("CONV_2D DEPTHWISE_CONV_2D", 8)
def convolution(d: TfliteDrawing) -> None:
    (inner, outer), window = d.numbers(2, 1, 3), d.numbers(2, 1, 3)
    options = _window(d) | {f"dilation_{axis}_factor": d.pick(1, 1, 2) for axis in "hw"}
    if d.op == "CONV_2D":
        groups = d.pick(1, 1, 1, 2)
        channels, kernel = [inner * groups, outer * groups], [outer * groups, *window, inner]
    else:
        channels, kernel = [inner, inner * outer], [1, *window, inner * outer]
        options["depth_multiplier"] = outer
    x = d.data([d.number(1, 2), *d.numbers(2, 5, 7), channels[0]])
    d.node(x, Setting(d.data(kernel)), Setting(d.data(channels[1:])), **options)


@draws("TRANSPOSE_CONV", 8)
def transposed(d: TfliteDrawing) -> None:
    options, window, sizes = _window(d), d.numbers(2, 1, 4), d.numbers(2, 4, 8)
    batch, inner, outer = d.numbers(3, 1, 2)
    reach = np.subtract(sizes, np.subtract(window, 1) * options["padding"])
    steps = -(-reach // [options["stride_h"], options["stride_w"]])
    x, kernel = d.data([batch, *steps, inner]), Setting(d.data([outer, *window, inner]))
    d.node(
        ints([batch, *sizes, outer]), kernel, x, *[Setting(d.data([outer]))] * d.chance(), **options
    )


@draws("FULLY_CONNECTED", 8)
def dense(d: TfliteDrawing) -> None:
    x, units, keeps = d.data(d.shape(1, 4)), d.number(1, 4), d.chance()
    width = x.shape[-1] if keeps else math.prod(x.shape[d.number(0, x.ndim - 1) :])
    weights, bias = d.data([units, width]), d.maybe(Setting(d.data([units])), 0.7)
    kernel = weights if d.chance(0.2) else Setting(weights)
    d.node(x, kernel, bias, keep_num_dims=keeps, fused_activation_function=d.activation())


@draws("BATCH_MATMUL", 5)
def matmul(d: TfliteDrawing) -> None:
    (m, k, n), flip_a, flip_b = d.numbers(3, 1, 4), d.chance(), d.chance()
    left, right = d.broadcasting(2, 3)
    a = d.data([*left, *([k, m] if flip_a else [m, k])])
    d.node(a, d.data([*right, *([n, k] if flip_b else [k, n])]), adj_x=flip_a, adj_y=flip_b)


@draws("MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D", 4)
def pool(d: TfliteDrawing) -> None:
    d.keeps_scale = True
    x = d.data([d.number(1, 2), *d.numbers(2, 4, 7), 2])
    d.node(x, filter_height=d.number(1, 3), filter_width=d.number(1, 3), **_window(d))


@draws("LOCAL_RESPONSE_NORMALIZATION")
def response_norm(d: TfliteDrawing) -> None:
    numbers = {key: d.pick(0.5, 1.5) for key in ("alpha", "beta", "bias")}
    d.node(d.data(d.shape(4, 4)), radius=d.number(0, 2), **numbers)


@draws("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 5)
def resize(d: TfliteDrawing) -> None:
    d.keeps_scale, mode = True, d.number(0, 2)
    x = d.data([1, *d.numbers(2, 2, 6), 2])
    d.node(x, ints(d.numbers(2, 1, 9)), align_corners=mode == 1, half_pixel_centers=mode == 2)
