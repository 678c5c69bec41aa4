"""One-operator TFLite files for each option of the schema, written without the converter."""

import itertools

import numpy as np

from partdiff.worker.frontends.tflite.tflite_graph import (
    OPTIONS,
    TfliteGraph,
    TfliteOperator,
    TfliteTensor,
)
from partdiff.worker.frontends.tflite.tflite_write import write

_numbers = itertools.count()
_TABLES = {name.lower(): name for name in OPTIONS.values()}
_TABLES.update(
    {f"{kind}pool2doptions": "Pool2DOptions" for kind in ("max", "average", "l2")},
    **{f"{kind}options": "ReducerOptions" for kind in ("sum", "mean", "reduceall", "reducemax")},
    l2normalizationoptions="L2NormOptions",
)
SAME, VALID, RELU, RELU6, TANH = 0, 1, 1, 3, 4


def fed(*shape, dtype="float32", scale=None, zero=0):
    scaled = {"scales": (scale,), "zero_points": (zero,)} if scale else {}
    return TfliteTensor(f"t{next(_numbers)}", dtype, list(shape), settled=True, **scaled)


def int8(*shape, scale=0.02, zero=5):
    return fed(*shape, dtype="int8", scale=scale, zero=zero)


def constant(value, dtype="int32", scales=()):
    array = np.asarray(value, dtype)
    tensor = fed(*array.shape, dtype=dtype)
    tensor.data, tensor.scales, tensor.zero_points = array.tobytes(), scales, (0,) * len(scales)
    return tensor


def weights(*shape):
    return constant(np.random.default_rng(next(_numbers) % 7).normal(0, 0.5, shape), "float32")


def scaled(*shape, channels=True):
    scales = tuple(np.linspace(0.002, 0.006, shape[0] if channels else 1))
    return constant(np.random.default_rng(0).integers(-127, 127, shape), "int8", scales)


def op(name, inputs, *outputs, **options):
    inputs = [constant(x) if isinstance(x, (int, list)) else x for x in inputs]
    table = _TABLES.get(f"{name.replace('_', '').lower()}options", "")
    return TfliteOperator(name, inputs, list(outputs), options, table if options else "")


def file(*operators):
    made = [t for each in operators for t in each.outputs]
    read = [t for each in operators for t in each.operands]
    inputs = [t for t in dict.fromkeys(read) if t.data is None and not t.variable and t not in made]
    return write([TfliteGraph(inputs, operators[-1].outputs, list(operators))])


def one(*arguments, **options):
    return file(op(*arguments, **options))


def deconv(size, kernel=3, padding=SAME, quantised=False, **options):
    make, filters = (int8, scaled) if quantised else (fed, weights)
    inputs = [[1, size, size, 2], filters(2, kernel, kernel, 3), make(1, 3, 3, 3)]
    options.update(padding=padding, stride_h=2, stride_w=2)
    return one("TRANSPOSE_CONV", inputs, make(1, size, size, 2), **options)


def conv(name, inputs, result, stride=1, **options):
    return one(name, inputs, result, padding=SAME, stride_h=stride, stride_w=1, **options)


def pool(name, make=fed):
    window = {"filter_height": 3, "filter_width": 2, "fused_activation_function": RELU}
    return conv(name, [make(1, 5, 4, 2)], make(1, 3, 4, 2), 2, **window)


def resize(method, make=fed, **options):
    options.setdefault("align_corners", False)
    return one(f"RESIZE_{method}", [make(1, 4, 6, 2), [7, 4]], make(1, 7, 4, 2), **options)


def sliced(begin, end, strides, *shape, **options):
    return one("STRIDED_SLICE", [fed(4, 5), begin, end, strides], fed(*shape), **options)


def matmul(left, right, result, make=fed, **options):
    options.setdefault("adj_x", False)
    return one("BATCH_MATMUL", [make(*left), make(*right)], make(*result), **options)


def gathered(indices, result, **options):
    at = constant(np.arange(np.prod(indices)).reshape(indices) % 3)
    return one("GATHER", [fed(2, 3, 4), at], fed(*result), **options)


def lstm(batch=1, coupled=False, peep=False, project=False, norm=False, **options):
    width, first = 2 if project else 3, int(coupled)

    def gates(*shape, count=4, wanted=True):
        return [weights(*shape) if wanted and k >= first else None for k in range(count)]

    state = [fed(batch, width), fed(batch, 3)]
    state[0].variable = state[1].variable = True
    shape = (2, batch) if options.get("time_major") else (batch, 2)
    inputs = [fed(*shape, 4), *gates(3, 4), *gates(3, width), *gates(3, count=3, wanted=peep)]
    inputs += [*gates(3), *([weights(2, 3), weights(2)] if project else [None] * 2), *state]
    options.setdefault("fused_activation_function", TANH)
    inputs += gates(3, wanted=norm)
    return one("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, fed(*shape, width), **options)


def by_shape(name, inputs, result, **options):
    """None stands for the shape of a second input, which is that of the result."""
    sizes = fed(len(result.shape), dtype="int32")
    shape = op("SHAPE", [fed(*result.shape)], sizes, out_type=2)
    return file(shape, op(name, [sizes if x is None else x for x in inputs], result, **options))


def arg_max(dtype, code):
    indices = fed(2, dtype=dtype)
    largest = op("ARG_MAX", [fed(2, 5), 1], indices, output_type=code)
    return file(largest, op("ADD", [indices, constant(1, dtype)], fed(2, dtype=dtype)))


def four_bits():
    kernel = scaled(4, 3, channels=False)
    kernel.shape, kernel.dtype, kernel.scales = [4, 6], "int4", (0.1,)
    return one("FULLY_CONNECTED", [int8(2, 6), kernel, None], int8(2, 4, scale=0.05), **DENSE)


def namesakes():
    x, first, second = fed(2, 3), fed(2, 3), fed(2, 3)
    second.name = first.name
    return file(op("NEG", [x], first), op("EXP", [first], second), op("ABS", [second], fed(2, 3)))


def truths(*shape):
    return fed(*shape, dtype="bool")


def axes(*values):
    return np.array(values, "int32")


DENSE = {"fused_activation_function": RELU}
BIAS = constant([900, -700, 0, 300], scales=tuple(0.02 * np.linspace(0.002, 0.006, 4)))
CASES = {
    "deconv": deconv(6),
    "deconv, odd": deconv(5),
    "deconv, relu": deconv(6, fused_activation_function=RELU),
    "deconv, int8 relu": deconv(6, quantised=True, fused_activation_function=RELU),
    "deconv, unreached": deconv(8, padding=VALID),
    "deconv, narrow": deconv(6, kernel=1),
    "conv, dilated groups": conv(
        "CONV_2D",
        [fed(1, 5, 4, 4), weights(2, 3, 2, 2), weights(2)],
        fed(1, 5, 4, 2),
        dilation_h_factor=2,
        fused_activation_function=2,
    ),
    "conv, dynamic range": conv(
        "CONV_2D", [fed(1, 4, 4, 3), scaled(2, 3, 3, 3), weights(2)], fed(1, 4, 4, 2)
    ),
    "depthwise": conv(
        "DEPTHWISE_CONV_2D",
        [fed(1, 5, 4, 2), weights(1, 3, 2, 4), weights(4)],
        fed(1, 3, 4, 4),
        2,
        depth_multiplier=2,
    ),
    "depthwise, no multiplier": conv(
        "DEPTHWISE_CONV_2D", [fed(1, 4, 4, 2), weights(1, 3, 3, 2), weights(2)], fed(1, 4, 4, 2)
    ),
    "dense, kept": one(
        "FULLY_CONNECTED", [fed(1, 2, 6), weights(4, 6), None], fed(1, 2, 4), keep_num_dims=True
    ),
    "dense, flattening": one(
        "FULLY_CONNECTED", [fed(1, 2, 3), weights(4, 6), None], fed(1, 4), **DENSE
    ),
    "dense, rows": one("FULLY_CONNECTED", [fed(1, 2, 6), weights(4, 6), None], fed(2, 4), **DENSE),
    "dense, per tensor": one(
        "FULLY_CONNECTED", [int8(2, 6), scaled(4, 6, channels=False), None], int8(2, 4), **DENSE
    ),
    "dense, per channel": one(
        "FULLY_CONNECTED",
        [int8(1, 2, 6), scaled(4, 6), BIAS],
        int8(1, 2, 4),
        keep_num_dims=True,
        **DENSE,
    ),
    "dense, 4 bits": four_bits(),
    "max pool": pool("MAX_POOL_2D"),
    "average pool": pool("AVERAGE_POOL_2D"),
    "average pool, int8": pool("AVERAGE_POOL_2D", int8),
    "l2 pool": pool("L2_POOL_2D"),
    **{
        f"{method.lower()}, {key}": resize(method, **{key: True} if key else {})
        for method in ("BILINEAR", "NEAREST_NEIGHBOR")
        for key in ("", "align_corners", "half_pixel_centers")
    },
    "softmax": one("SOFTMAX", [fed(2, 5)], fed(2, 5), beta=1.0),
    "softmax, beta": one("SOFTMAX", [fed(2, 5)], fed(2, 5), beta=0.3),
    "gelu": one("GELU", [fed(4, 9)], fed(4, 9), approximate=False),
    "gelu, tanh": one("GELU", [fed(4, 9)], fed(4, 9), approximate=True),
    "gather": gathered((2,), (2, 3, 2), axis=-1),
    "gather, batch": gathered((2, 2), (2, 2, 4), axis=1, batch_dims=1),
    "gather, batch apart": gathered((2, 5), (2, 3, 5), axis=2, batch_dims=-1),
    "slice": sliced([1, 0, 0], [2, 0, 3], [1, 1, 2], 1, 2, shrink_axis_mask=1, new_axis_mask=2),
    "slice, offset": sliced([1, 2], [2, 2], [1, 1], 2, 2, offset=True),
    "slice, backwards": sliced([0, 0], [0, 0], [1, -1], 4, 5, begin_mask=3, end_mask=3),
    "split, rest first": one(
        "SPLIT_V", [fed(2, 5), [-1, 2], 1], fed(2, 3), fed(2, 2), num_splits=2
    ),
    "split, vector": one("SPLIT", [[1], fed(2, 4)], fed(2, 2), fed(2, 2), num_splits=2),
    "expand, vector": one("EXPAND_DIMS", [fed(2, 4), [1]], fed(2, 1, 4)),
    "unpack": one("UNPACK", [fed(3, 2)], fed(3), fed(3), num=2, axis=-1),
    "pack": one("PACK", [fed(3), fed(3)], fed(3, 2), values_count=2, axis=-1),
    "squeeze": one("SQUEEZE", [fed(1, 3, 1)], fed(1, 3), squeeze_dims=axes(-1)),
    "squeeze, all": one("SQUEEZE", [fed(1, 3, 1)], fed(3), squeeze_dims=axes()),
    "reshape, option": one("RESHAPE", [fed(2, 3)], fed(3, 2), new_shape=axes(3, -1)),
    "reverse": one("REVERSE_V2", [fed(2, 3), [1]], fed(2, 3)),
    "reverse, two": one("REVERSE_V2", [fed(2, 3), [0, 1]], fed(2, 3)),
    "reverse sequence": one("REVERSE_SEQUENCE", [fed(4, 2), [3, 2]], fed(4, 2), batch_dim=1),
    "reflect": one(
        "MIRROR_PAD", [fed(1, 3, 4, 2), [[0, 0], [1, 2], [2, 0], [0, 0]]], fed(1, 6, 6, 2), mode=0
    ),
    "symmetric": one(
        "MIRROR_PAD", [fed(1, 3, 4, 2), [[0, 0], [1, 2], [2, 0], [0, 0]]], fed(1, 6, 6, 2), mode=1
    ),
    "pad, value": one("PADV2", [fed(2, 3), [[1, 0], [0, 2]], constant(3, "float32")], fed(3, 5)),
    "depth to space": one("DEPTH_TO_SPACE", [fed(1, 2, 2, 8)], fed(1, 4, 4, 2), block_size=2),
    "space to depth": one("SPACE_TO_DEPTH", [fed(1, 4, 4, 2)], fed(1, 2, 2, 8), block_size=2),
    "lrn": one(
        "LOCAL_RESPONSE_NORMALIZATION",
        [fed(1, 2, 2, 6)],
        fed(1, 2, 2, 6),
        radius=1,
        bias=2,
        alpha=0.3,
        beta=0.6,
    ),
    "l2 norm": one("L2_NORMALIZATION", [fed(2, 6)], fed(2, 6), fused_activation_function=0),
    "leaky": one("LEAKY_RELU", [fed(2, 6)], fed(2, 6), alpha=0.3),
    "div, relu6": one("DIV", [fed(2, 6), fed(6)], fed(2, 6), fused_activation_function=RELU6),
    "fake quant": one("FAKE_QUANT", [fed(2, 6)], fed(2, 6), min=-1, max=2, num_bits=4),
    "mean": one("MEAN", [fed(2, 3, 4), [0, -1]], fed(1, 3, 1), keep_dims=True),
    "top k": one("TOPK_V2", [fed(2, 6), 2], fed(2, 2), fed(2, 2, dtype="int32")),
    "one hot": one(
        "ONE_HOT", [fed(3, dtype="int32"), 4, weights(), constant(0, "float32")], fed(4, 3), axis=0
    ),
    "cast, stale option": one("CAST", [fed(2, 6)], fed(2, 6, dtype="int32"), out_data_type=0),
    "arg max, int32": arg_max("int32", 2),
    "arg max, int64": arg_max("int64", 4),
    "matmul": matmul((2, 4, 3), (2, 5, 4), (2, 3, 5), adj_x=True, adj_y=True),
    "matmul, plain": matmul((3, 4), (4, 5), (3, 5)),
    "matmul, one right": matmul((2, 2, 3, 4), (4, 5), (2, 2, 3, 5)),
    "matmul, lower right": matmul((3, 2, 3, 4), (2, 4, 5), (3, 2, 3, 5)),
    "matmul, both spread": matmul((2, 1, 3, 4), (3, 4, 5), (2, 3, 3, 5)),
    "matmul, constant": one(
        "BATCH_MATMUL", [fed(2, 3, 4), weights(2, 4, 5)], fed(2, 3, 5), adj_x=False
    ),
    "select, rows": one("SELECT", [truths(4), fed(4, 4), fed(4, 4)], fed(4, 4)),
    "select v2": one("SELECT_V2", [truths(4), fed(4, 4), weights()], fed(4, 4)),
    "broadcast": one("BROADCAST_TO", [fed(3, 1), [2, 3, 4]], fed(2, 3, 4)),
    "all": one("REDUCE_ALL", [truths(9, 2), [1]], truths(9, 1), keep_dims=True),
    "relu 0 to 1": one("RELU_0_TO_1", [fed(4, 6)], fed(4, 6)),
    "namesakes": namesakes(),
    "sign": one("SIGN", [fed(2, 6)], fed(2, 6)),
    "update": one("DYNAMIC_UPDATE_SLICE", [fed(4, 5), fed(2, 2), [1, 9]], fed(4, 5)),
    "lookup": one("EMBEDDING_LOOKUP", [fed(5, dtype="int32"), weights(4, 3)], fed(5, 3)),
    "computed reshape": by_shape("RESHAPE", [fed(6), None], fed(2, 3)),
    "computed fill": by_shape("FILL", [None, fed()], fed(2, 3)),
    "computed tile": by_shape("TILE", [fed(1, 1), None], fed(2, 3)),
    "computed broadcast": by_shape("BROADCAST_TO", [fed(3), None], fed(2, 3)),
    "lstm": lstm(cell_clip=10),
    "lstm, batch": lstm(2),
    "lstm, time major": lstm(time_major=True),
    "lstm, clipped relu": lstm(cell_clip=0.1, fused_activation_function=RELU),
    "lstm, everything": lstm(coupled=True, peep=True, project=True, norm=True, proj_clip=0.4),
    "int8 matmul": matmul((2, 3, 4), (2, 4, 5), (2, 3, 5), int8),
    "int8 sum": one("SUM", [int8(3, 6), [1]], int8(3, scale=0.08), keep_dims=False),
    "int8 mean": one("MEAN", [int8(3, 6), [1]], int8(3), keep_dims=False),
    "int8 less": one("LESS", [int8(5, 6), int8(5, 6, scale=0.1, zero=-40)], truths(5, 6)),
    "int8 prelu": one("PRELU", [int8(2, 6), scaled(6, channels=False)], int8(2, 6)),
    "int8 transpose": one("TRANSPOSE", [int8(2, 3), [1, 0]], int8(3, 2)),
    "int8 batches": one(
        "SPACE_TO_BATCH_ND", [int8(1, 2, 2, 1), [2, 2], [[1, 1], [0, 2]]], int8(4, 2, 2, 1)
    ),
    "int8 l2 norm": one(
        "L2_NORMALIZATION",
        [int8(2, 6)],
        int8(2, 6, scale=1 / 128, zero=0),
        fused_activation_function=0,
    ),
    **{f"int8 {name.lower()}": one(name, [int8(2, 6)], int8(2, 6)) for name in ("ELU", "GELU")},
}
