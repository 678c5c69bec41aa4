"""Draws a frozen graph of one TensorFlow operator, and runs it in TensorFlow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

from benchmarks.differential.drawing import (
    Array,
    Drawing,
    Generated,
    Generators,
    Setting,
    described,
)
from benchmarks.differential.onnx_operators import EQUATIONS, einsum_shapes

_FLOATS = ("float32",) * 9 + ("float64",)
_NUMBERS = (*_FLOATS, "int32", "int32", "int64")
_ANY_TYPE = (*_NUMBERS, "uint8", "bool")


def ints(values: Any) -> Setting:
    return Setting(np.asarray(values, "int32"))


class GraphDrawing(Drawing):
    def __init__(self, op: str, seed: str) -> None:
        super().__init__(op, seed)
        self.tolerance = 0.0
        self._graph = tf.Graph()
        self._feeds: dict[str, Array] = {}
        self._outputs: list[str] = []
        self._description = ""

    def node(self, results: int | None = None, **arguments: Any) -> None:
        """Arrays are operands, and all else attributes. Only the first `results` are outputs."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        with self._graph.as_default():
            given = {name: self._argument(name, value) for name, value in arguments.items()}
            made = getattr(tf.raw_ops, self.op)(**given, name="tested")
            for at, tensor in enumerate([made] if tf.is_tensor(made) else made[:results]):
                self._outputs.append(tf.identity(tensor, f"out{at}").name)
        shown = {
            name + "*" * (name in self._feeds): described(v) if _is_operand(v) else v
            for name, v in arguments.items()
            if not (isinstance(v, list) and any(map(_is_operand, v)))
        }
        self._description = f"{self.op} {shown}"

    def _argument(self, name: str, value: Any) -> Any:
        if isinstance(value, list) and any(map(_is_operand, value)):
            return [self._argument(f"{name}{at}", each) for at, each in enumerate(value)]
        if not _is_operand(value):
            return value
        array = np.asarray(value.array if isinstance(value, Setting) else value)
        share_fed = 0.0 if isinstance(value, Setting) else 0.35 if self._feeds else 0.92
        if self.chance(share_fed):
            self._feeds[name] = array
            return tf.compat.v1.placeholder(array.dtype, array.shape, name)
        if array.dtype.kind in "if" and array.size and self.chance(0.2):
            return tf.raw_ops.Neg(x=tf.constant(-array, name=name))  # computed
        return tf.constant(array, name=name)

    def finish(self) -> Generated:
        if not self._feeds:
            raise ValueError("it has no input")
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
        )
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.compat.v1.Session(graph=self._graph, config=config) as session:
            feeds = {f"{name}:0": array for name, array in self._feeds.items()}
            expected = [np.asarray(each) for each in session.run(self._outputs, feeds)]
        saved = tf.compat.v1.MetaGraphDef(
            graph_def=self._graph.as_graph_def(add_shapes=self.chance())
        )
        if self.chance(0.25):  # as in every SavedModel
            strip_graph_default_valued_attrs(saved)
            for node in (each for each in saved.graph_def.node if each.op == "Placeholder"):
                node.attr["shape"].shape.SetInParent()  # it takes a scalar's for the default
            self._description += " stripped"
        content = saved.graph_def.SerializeToString()
        return Generated(content, self._feeds, expected, self._description, 0, self.tolerance)


def _is_operand(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | Setting)


GENERATORS = draws = Generators[GraphDrawing]()


@draws(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Expm1 Floor IsFinite IsNan Log "
    "Log1p Reciprocal Rint Round Rsqrt Sigmoid Sin Sinh Sqrt Tan Tanh"
)
def of_floats(d: GraphDrawing) -> None:
    x = d.data(d.shape(), _FLOATS)
    d.node(x=np.asarray(x * d.pick(1, 1, 1 if d.op == "Tan" else 30), x.dtype))


@draws("Abs Neg Sign Square ZerosLike OnesLike")
def of_numbers(d: GraphDrawing) -> None:
    d.node(x=d.data(d.shape(), _NUMBERS))


@draws("Elu Selu Relu Relu6 Softplus Softsign LeakyRelu")
def activation(d: GraphDrawing) -> None:
    x, alpha = d.data(d.shape(), _FLOATS), d.maybe(d.pick(0.1, 1.5, -0.5))
    x = np.asarray(x * d.pick(1, 30), x.dtype)
    d.node(features=x, alpha=alpha if d.op == "LeakyRelu" else None)


@draws("Softmax LogSoftmax", 2)
def softmax(d: GraphDrawing) -> None:
    d.node(logits=d.data(d.shape(1)) * np.float32(d.pick(1, 30)))


@draws("AddV2 Sub Mul Maximum Minimum SquaredDifference Equal NotEqual Less GreaterEqual")
@draws("Atan2 DivNoNan MulNoNan Xdivy Xlogy", 2)
def binary(d: GraphDrawing) -> None:
    dtype, (a, b) = d.pick(*_NUMBERS), d.broadcasting(2)
    d.node(x=d.data(a, dtype), y=d.data(b, dtype))


@draws("RealDiv Div FloorDiv FloorMod Mod TruncateMod TruncateDiv", 2)
def division(d: GraphDrawing) -> None:
    dtype, (a, b) = d.pick("float32", "int32", "int64"), d.broadcasting(2)
    d.node(x=d.data(a, dtype), y=d.nonzero(d.data(b, dtype)))


@draws("Pow")
def power(d: GraphDrawing) -> None:
    dtype, (a, b) = d.pick(*_NUMBERS), d.broadcasting(2)
    d.node(x=d.data(a, dtype), y=d.integers(b, 0, 3, dtype))


@draws("LogicalAnd LogicalOr")
def logic(d: GraphDrawing) -> None:
    a, b = d.broadcasting(2)
    d.node(x=d.data(a, "bool"), y=d.data(b, "bool"))


@draws("AddN")
def add_n(d: GraphDrawing) -> None:
    shape = d.shape()
    d.node(inputs=[d.data(shape) for _ in range(d.number(1, 4))])


@draws("Select SelectV2", 2)
def select(d: GraphDrawing) -> None:
    dtype, (condition, a, b) = d.pick(*_NUMBERS), d.broadcasting(3)
    if d.op == "SelectV2":
        d.node(condition=d.data(condition, "bool"), t=d.data(a, dtype), e=d.data(b, dtype))
        return
    d.node(condition=d.data(d.pick(a, a[:1], []), "bool"), x=d.data(a, dtype), y=d.data(a, dtype))


@draws("ClipByValue")
def clip(d: GraphDrawing) -> None:
    x = d.data(d.shape())
    low, high = (d.uniform(d.pick([], x.shape), start, start + 1) for start in (-2, 1))
    d.node(t=x, clip_value_min=low, clip_value_max=high)


@draws("Cast", 2)
def cast(d: GraphDrawing) -> None:
    x, to = d.data(d.shape(), _ANY_TYPE), d.pick(*sorted(set(_ANY_TYPE)), "float16")
    d.node(x=np.asarray(abs(x)) if to == "uint8" else x, DstT=tf.as_dtype(to))


@draws("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", 2)
def fake_quantise(d: GraphDrawing) -> None:
    x = d.uniform(d.shape(1, 4), -4, 4)
    shape = x.shape[-1:] if "PerChannel" in d.op else ()
    used = d.uniform(shape, 0, 1) > 0.25  # a range that training never reached stays at 0, 0
    low, high = (np.asarray(d.uniform(shape, *ends) * used, "f4") for ends in ((-3, 0.5), (1, 3)))
    ends = {"min": float(low), "max": float(high)} if "Args" in d.op else {"min": low, "max": high}
    # TFLite's converter makes a real quantisation of constant ends, which may be a step off.
    d.tolerance = 1e-2 if "Args" in d.op else 0
    d.node(inputs=x, num_bits=d.maybe(d.pick(4, 8)), narrow_range=d.maybe(d.chance()), **ends)


def _axes(d: GraphDrawing, rank: int) -> Setting:
    return ints(d.axis(rank) if rank and d.chance(0.25) else d.axes(rank, d.pick(0, 1, 1, 1)))


@draws("Sum Mean Max Min Prod All Any EuclideanNorm", 3)
def reduction(d: GraphDrawing) -> None:
    x = d.data(
        d.shape(0, 3 if d.op == "Prod" else 5), "bool" if d.op in ("All", "Any") else _NUMBERS
    )
    x = np.asarray(np.clip(x, -2, 2)) if d.op == "Prod" else x
    d.node(input=x, axis=_axes(d, x.ndim), keep_dims=d.maybe(d.chance()))


@draws("ArgMax ArgMin", 2)
def arg_max(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), (*_NUMBERS, "uint8"))
    d.node(input=x, dimension=ints(d.axis(x.ndim)), output_type=d.maybe(tf.int32))


@draws("Cumsum", 2)
def cumulative(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _NUMBERS)
    d.node(x=x, axis=ints(d.axis(x.ndim)), exclusive=d.chance(), reverse=d.chance())


@draws("TopKV2", 2)
def top_k(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _NUMBERS)
    d.node(input=x, k=ints(d.number(1, x.shape[-1])))


@draws("Reshape")
def reshape(d: GraphDrawing) -> None:
    x = d.data(d.shape(), _ANY_TYPE)
    cut = d.number(0, x.ndim)
    d.node(tensor=x, shape=ints([*x.shape[:cut], d.pick(-1, math.prod(x.shape[cut:]))]))


@draws("Squeeze", 2)
def squeeze(d: GraphDrawing) -> None:
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    d.node(input=d.data(shape, _ANY_TYPE), axis=d.maybe(axes[: d.number(1, len(axes))]))


@draws("ExpandDims", 2)
def expand_dims(d: GraphDrawing) -> None:
    x = d.data(d.shape(0, 4), _ANY_TYPE)
    axis = d.axis(x.ndim + 1)
    d.node(input=x, axis=ints(d.pick(axis, axis, [axis])))


@draws("Transpose")
def transpose(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _ANY_TYPE)
    d.node(x=x, perm=ints(d.permutation(x.ndim)))


@draws("ConcatV2 Pack", 2)
def concat(d: GraphDrawing) -> None:
    shape, dtype = d.shape(0, 4), d.pick(*_ANY_TYPE)
    parts = [d.data(shape, dtype) for _ in range(d.number(1, 3))]
    d.node(
        values=parts, axis=d.axis(len(shape) + 1) if d.op == "Pack" else ints(d.axis(len(shape)))
    )


@draws("Unpack", 2)
def unpack(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _ANY_TYPE)
    axis = d.axis(x.ndim)
    d.node(value=x, num=x.shape[axis], axis=axis)


@draws("Split SplitV", 2)
def split(d: GraphDrawing) -> None:
    shape, sizes = d.shape(1), d.parts(d.number(1, 3))
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    if d.chance(0.4):
        sizes[d.number(0, len(sizes) - 1)] = -1
    listed = ints(sizes) if d.op == "SplitV" else None
    d.node(
        value=d.data(shape, _ANY_TYPE), size_splits=listed, axis=ints(axis), num_split=len(sizes)
    )


@draws("Slice", 2)
def slices(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _ANY_TYPE)
    begin = [d.number(0, size - 1) for size in x.shape]
    sizes = [d.pick(-1, d.number(1, n - b)) for n, b in zip(x.shape, begin, strict=True)]
    d.node(input=x, begin=ints(begin), size=ints(sizes))


@draws("StridedSlice", 10)
def strided_slice(d: GraphDrawing) -> None:
    x = d.data(d.shape(1, 4), _ANY_TYPE)
    (begin, end, strides), masks = d.strided_slice(x.shape)
    d.node(input=x, begin=ints(begin), end=ints(end), strides=ints(strides), **masks)


@draws("Pad PadV2 MirrorPad", 2)
def pad(d: GraphDrawing) -> None:
    x = d.data([size + 2 for size in d.shape(1, 4)], _NUMBERS)
    d.node(
        input=x,
        paddings=ints([d.numbers(2, 0, 2) for _ in x.shape]),
        constant_values=d.data([], x.dtype.name) if d.op == "PadV2" else None,
        mode=d.pick("REFLECT", "SYMMETRIC") if d.op == "MirrorPad" else None,
    )


@draws("Tile")
def tile(d: GraphDrawing) -> None:
    x = d.data(d.shape(1, 4), _ANY_TYPE)
    d.node(input=x, multiples=ints(d.numbers(x.ndim, 1, 3)))


@draws("BroadcastTo")
def broadcast(d: GraphDrawing) -> None:
    shape = d.shape(1)
    d.node(input=d.data(d.broadcast_from(shape), _ANY_TYPE), shape=ints(shape))


@draws("ReverseV2", 2)
def reverse(d: GraphDrawing) -> None:
    x = d.data(d.shape(1), _ANY_TYPE)
    d.node(tensor=x, axis=ints(d.axes(x.ndim, 0)))


@draws("GatherV2", 4)
def gather(d: GraphDrawing) -> None:
    x = d.data(d.shape(1, 4), _NUMBERS)
    axis = d.axis(x.ndim)
    batch = d.number(0, axis % x.ndim) if d.chance(0.4) else 0
    shape = [*x.shape[:batch], *d.shape(0, 2)]
    indices = d.integers(shape, 0, x.shape[axis] - 1, d.pick("int32", "int64"))
    d.node(
        params=x,
        indices=indices,
        axis=ints(axis),
        batch_dims=batch and d.from_either_end(batch, len(shape)),
    )


@draws("GatherNd", 2)
def gather_nd(d: GraphDrawing) -> None:
    x = d.data(d.shape(1, 4), _NUMBERS)
    sizes = np.array(x.shape[: d.number(1, x.ndim)])
    d.node(params=x, indices=d.integers([*d.shape(0, 2), len(sizes)], 0, sizes - 1, "int32"))


@draws("OneHot", 2)
def one_hot(d: GraphDrawing) -> None:
    x, dtype = d.integers(d.shape(0, 3), -1, 4, "int32"), d.pick(*_NUMBERS)
    on, off = (Setting(np.array(value, dtype)) for value in d.pick((1, 0), (2.5, -1)))
    d.node(indices=x, depth=ints(4), on_value=on, off_value=off, axis=d.number(-1, x.ndim))


@draws("Shape Size Rank")
def sizes_of(d: GraphDrawing) -> None:
    d.node(input=d.data(d.shape(1)), out_type=None if d.op == "Rank" else d.maybe(tf.int64))


@draws("Fill")
def fill(d: GraphDrawing) -> None:
    d.node(value=d.data([], _NUMBERS), dims=ints(d.shape(1)))


@draws("Range", 2)
def arange(d: GraphDrawing) -> None:
    dtype, step = d.pick(*_NUMBERS), d.pick(1, 2, -1.5, 1.25)
    start, limit, delta = (np.array(v, dtype) for v in (d.pick(0, 1.5), 7.2 * step, step))
    d.node(start=start, limit=limit, delta=delta)


@draws("MatrixBandPart")
def band(d: GraphDrawing) -> None:
    lower, upper = (ints(d.number(-1, 1)) for _ in "lu")
    d.node(input=d.data(d.shape(2, 4), _NUMBERS), num_lower=lower, num_upper=upper)


@draws("DepthToSpace SpaceToDepth")
def blocks(d: GraphDrawing) -> None:
    block, (n, h, w, c) = d.number(2, 3), d.numbers(4, 1, 3)
    shape = [n, h, w, c * block**2] if d.op == "DepthToSpace" else [n, h * block, w * block, c]
    d.node(input=d.data(shape), block_size=block)


def batch_blocks(d: Drawing, to_batch: bool) -> tuple[list[int], list[int], list[list[int]]]:
    """The operand's shape, the block and the margins of SpaceToBatchND or its inverse."""
    block = d.numbers(d.pick(1, 2, 2), 1, 3)
    margins = [d.numbers(2, 0, 1) for _ in block]
    if to_batch:
        sizes = [3 * size - sum(margin) for size, margin in zip(block, margins, strict=True)]
        return [d.number(1, 2), *sizes, 2], block, margins
    return [d.number(1, 2) * math.prod(block), *(3 for _ in block), 2], block, margins


@draws("SpaceToBatchND BatchToSpaceND", 2)
def batches(d: GraphDrawing) -> None:
    shape, block, margins = batch_blocks(d, d.op == "SpaceToBatchND")
    key = "paddings" if d.op == "SpaceToBatchND" else "crops"
    d.node(input=d.data(shape), block_shape=ints(block), **{key: ints(margins)})  # type: ignore[arg-type]


@draws("MatMul", 2)
@draws("BatchMatMulV2 BatchMatMulV3", 3)
def matmul(d: GraphDrawing) -> None:
    (m, k, n), flip_a, flip_b = d.numbers(3, 1, 4), d.chance(), d.chance()
    left, right = ([], []) if d.op == "MatMul" else d.broadcasting(2, 3)
    a = d.data([*left, *([k, m] if flip_a else [m, k])])
    b = d.data([*right, *([n, k] if flip_b else [k, n])])
    if d.op == "MatMul":
        d.node(a=a, b=b, transpose_a=flip_a, transpose_b=flip_b)
    else:
        d.node(x=a, y=b, adj_x=flip_a, adj_y=flip_b, Tout=tf.float32 if "3" in d.op else None)


@draws("Einsum", 2)
def einsum(d: GraphDrawing) -> None:
    equation = d.pick(*EQUATIONS)
    d.node(inputs=[d.data(shape) for shape in einsum_shapes(equation)], equation=equation)


@draws("BiasAdd", 2)
def bias_add(d: GraphDrawing) -> None:
    x, layout = d.data(d.shape(2)), d.pick("NHWC", "NCHW")
    d.node(value=x, bias=d.data([x.shape[1 if layout == "NCHW" else -1]]), data_format=layout)


def _window(d: GraphDrawing, rank: int, *, dilates: bool = True) -> dict[str, Any]:
    settings: dict[str, Any] = {"strides": [1, *d.numbers(rank, 1, 3), 1]}
    settings["padding"] = d.pick("SAME", "VALID", *["EXPLICIT"] * (rank == 2))
    if settings["padding"] == "EXPLICIT":
        settings["explicit_paddings"] = [0, 0, *d.numbers(4, 0, 2), 0, 0]
    if dilates and d.chance(0.3):
        settings.update(dilations=[1, *d.numbers(rank, 1, 2), 1], strides=[1] * (rank + 2))
    return settings


@draws("Conv2D DepthwiseConv2dNative", 5)
@draws("Conv3D", 2)
def convolution(d: GraphDrawing) -> None:
    rank, inner = 3 if d.op == "Conv3D" else 2, d.number(1, 3)
    groups = d.pick(1, 1, 2) if d.op == "Conv2D" else 1
    x = d.data([d.number(1, 2), *d.numbers(rank, 5, 7), inner * groups])
    kernel = d.data([*d.numbers(rank, 1, 3), inner, groups * d.number(1, 2)])
    d.node(input=x, filter=kernel, **_window(d, rank))


@draws("Conv2DBackpropInput", 8)
@draws("Conv3DBackpropInputV2", 3)
def transposed(d: GraphDrawing) -> None:
    rank = 3 if "3D" in d.op else 2
    settings, channels = _window(d, rank), d.numbers(2, 1, 3)
    sizes = [d.number(1, 2), *d.numbers(rank, 5, 8), channels[0]]
    kernel = d.data([*d.numbers(rank, 1, 3), *channels])
    with tf.Graph().as_default():
        forward = tf.raw_ops.Conv3D if rank == 3 else tf.raw_ops.Conv2D
        shape = forward(input=tf.zeros(sizes), filter=kernel, **settings).shape
    d.node(out_backprop=d.data(shape), filter=kernel, input_sizes=ints(sizes), **settings)


@draws("MaxPool AvgPool", 3)
@draws("MaxPool3D AvgPool3D", 2)
def pool(d: GraphDrawing) -> None:
    rank = 3 if "3D" in d.op else 2
    x = d.data([d.number(1, 2), *d.numbers(rank, 4, 7), 2])
    operand: dict[str, Any] = {"value" if d.op == "AvgPool" else "input": x}
    d.node(ksize=[1, *d.numbers(rank, 1, 3), 1], **operand, **_window(d, rank, dilates=False))


@draws("Dilation2D")
def dilation(d: GraphDrawing) -> None:
    strides, rates = ([1, *d.numbers(2, 1, 2), 1] for _ in "sr")
    x, kernel = d.data([1, 6, 7, 2]), d.data([*d.numbers(2, 1, 3), 2])
    d.node(input=x, filter=kernel, strides=strides, rates=rates, padding=d.pick("SAME", "VALID"))


@draws("FusedBatchNorm FusedBatchNormV3", 3)
def batch_norm(d: GraphDrawing) -> None:
    layout = d.pick("NHWC", "NCHW", *(("NDHWC", "NCDHW") if "V3" in d.op else ()))
    x = d.data(d.pick([3] * len(layout), d.numbers(len(layout), 2, 4)))
    channels = [x.shape[layout.index("C")]]
    statistics: dict[str, Any] = {
        key: d.uniform(channels, 0.2, 2) for key in ("scale", "offset", "mean", "variance")
    }
    d.tolerance = 1e-3
    d.node(
        1, x=x, **statistics, epsilon=d.maybe(0.1), data_format=layout, is_training=d.chance(0.25)
    )


@draws("LRN")
def response_norm(d: GraphDrawing) -> None:
    numbers: dict[str, Any] = {key: d.maybe(d.pick(0.5, 1.5)) for key in ("alpha", "beta", "bias")}
    d.node(input=d.data(d.shape(4, 4)), depth_radius=d.maybe(d.number(0, 2)), **numbers)


@draws("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", 4)
def resize(d: GraphDrawing) -> None:
    x, mode = d.data([1, *d.numbers(2, 2, 6), 2], (*_FLOATS, "uint8")), d.number(0, 2)
    d.tolerance = 5e-3 if d.op == "ResizeBicubic" else 0  # it looks its weights up in a table
    d.node(
        images=x,
        size=ints(d.numbers(2, 1, 9)),
        align_corners=mode == 1,
        half_pixel_centers=mode == 2,
    )


@draws("CropAndResize")
def crop(d: GraphDrawing) -> None:
    d.node(
        image=d.data([2, 5, 6, 2]),
        boxes=d.uniform([2, 4], -0.2, 1.2),
        box_ind=d.integers([2], 0, 1, "int32"),
        crop_size=ints(d.numbers(2, 1, 3)),
        method=d.pick("bilinear", "nearest"),
        extrapolation_value=d.maybe(0.5),
    )
