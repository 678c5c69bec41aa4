"""One ONNX node for each way in which TVM 0.19 and the current specification differ."""

from dataclasses import dataclass

import numpy as np
from worker.frontends.onnx_models import model, node, value, weights

IMAGE = weights(1, 4, 5, 6)


@dataclass
class Case:
    model: object
    data: np.ndarray


def case(op, opset, *constants, data=IMAGE, results=1, fed_at=0, extra=(), **attrs):
    """One input is fed; the others are constants, or None where left out."""
    names = ["" if c is None else f"c{index}" for index, c in enumerate(constants)]
    outputs = [f"y{index}" for index in range(results)]
    given = {name: c for name, c in zip(names, constants, strict=True) if name}
    nodes = [node(op, [*names[:fed_at], "x", *names[fed_at:]], outputs, **attrs, **dict(extra))]
    return Case(model(nodes, [value("x", data.shape, data.dtype)], outputs, opset, **given), data)


def f32(values):
    return np.array(values, "float32")


def constant(**attribute):
    nodes = [
        node("Constant", [], ["c"], **attribute),
        node("Cast", ["c"], ["f"], to=1),
        node("Add", ["x", "f"], ["y"]),
    ]
    return Case(model(nodes, [value("x", IMAGE.shape)], ["y"], 13), IMAGE)


def first_chunk(step):
    nodes = [
        node("SplitToSequence", ["x", "step"], ["parts"], axis=3),
        node("SequenceAt", ["parts", "first"], ["y"]),
    ]
    return Case(model(nodes, [value("x", IMAGE.shape)], ["y"], step=step, first=0), IMAGE)


_NONE = np.array([], "int64")
_BYTES = (IMAGE * 40).astype("int8")
_GRID = np.tanh(weights(1, 3, 3, 2, seed=1))
_KINDS = "Sum Mean Max Min Prod L1 L2 LogSum LogSumExp SumSquare"
_ASYMMETRIC = {"coordinate_transformation_mode": "asymmetric"}
_WINDOW = {"kernel_shape": [2, 2]}

CASES = {
    **{
        f"Reduce{kind}": case(f"Reduce{kind}", 18, [2, -1], data=abs(IMAGE), keepdims=0)
        for kind in _KINDS.split()
    },
    "ReduceSum-13": case("ReduceSum", 13, [1, 2]),
    "ReduceMean of all": case("ReduceMean", 18, _NONE),
    "ReduceMean of nothing": case("ReduceMean", 18, noop_with_empty_axes=1),
    "ReduceL1 of nothing": case("ReduceL1", 18, _NONE, noop_with_empty_axes=1),
    "ReduceMax of booleans": case("ReduceMax", 20, [1, 2], data=IMAGE > 1.5),
    "ReduceMean of an image": case("ReduceMean", 18, [-1, -2]),
    "ReduceMean of every axis": case("ReduceMean", 18, [0, 1, 2, 3]),
    "ReduceMean also of an axis of 1": case("ReduceMean", 18, [1, 0]),
    "ReduceMean of a scalar": case("ReduceMean", 13, data=f32(2)),
    "Split unevenly": case("Split", 18, results=3, num_outputs=3, axis=2),
    "SplitToSequence evenly": first_chunk(2),
    "SplitToSequence unevenly": first_chunk(4),
    "Split evenly": case("Split", 18, results=2, num_outputs=2, axis=-1),
    "Pad axes": case("Pad", 18, [1, 2, 0, 3], f32(7), [-1, 1]),
    "Pad wrap": case("Pad", 19, [0, 0, 1, 2, 0, 0, 2, 7], mode="wrap"),
    "Pad wrap and crop": case("Pad", 19, [0, 0, -1, 2, 0, 0, 2, -1], mode="wrap"),
    "Pad reflect and crop": case("Pad", 13, [0, 0, -1, 2, 0, 0, 2, -1], mode="reflect"),
    "GatherND from the end": case("GatherND", 13, [[0, -1, -2]]),
    "OneHot of floats": case("OneHot", 11, f32([4]), f32([2, 5]), data=f32([[0, 3, -1]])),
    "Shape to 0": case("Shape", 15, end=0),
    "Shape from the end": case("Shape", 15, start=-2),
    "Unsqueeze from the end": case("Unsqueeze", 13, [-1, -2]),
    "DFT": case("DFT", 20, data=weights(1, 3, 4, 1)),
    "DFT axis": case("DFT", 20, None, np.int64(1), data=weights(1, 3, 4, 1)),
    "AveragePool dilated": case("AveragePool", 19, dilations=[2, 2], **_WINDOW),
    "AveragePool late window": case(
        "AveragePool", 22, ceil_mode=1, strides=[2, 2], pads=[1] * 4, **_WINDOW
    ),
    "MaxPool late window": case("MaxPool", 22, ceil_mode=1, strides=[2, 2], kernel_shape=[1, 1]),
    "MaxPool late on one axis": case(
        "MaxPool", 17, ceil_mode=1, strides=[2, 3], pads=[1] * 4, kernel_shape=[2, 3]
    ),
    "AffineGrid": case("AffineGrid", 20, [2, 1, 3, 4], data=weights(2, 2, 3)),
    "MaxPool late and sparse": case(
        "MaxPool", 17, ceil_mode=1, strides=[2, 2], kernel_shape=[2, 1]
    ),
    "MaxPool same": case("MaxPool", 12, auto_pad="SAME_LOWER", strides=[2, 2], **_WINDOW),
    "MaxPool storage order": case("MaxPool", 12, storage_order=1, **_WINDOW),
    "Conv same": case("Conv", 17, weights(2, 4, 3, 2), auto_pad="SAME_UPPER", strides=[2, 2]),
    "Conv same 1-D": case("Conv", 17, weights(2, 5, 2), data=IMAGE[0], auto_pad="SAME_LOWER"),
    "Conv same 3-D": case(
        "Conv", 17, weights(2, 1, 2, 2, 2), data=IMAGE[None], auto_pad="SAME_UPPER"
    ),
    "Conv without B": case("Conv", 13, weights(2, 4, 1, 1), None),
    "ConvTranspose size": case(
        "ConvTranspose", 13, weights(4, 2, 3, 3), strides=[2, 2], output_shape=[10, 12]
    ),
    "LpPool odd": case("LpPool", 11, p=1, **_WINDOW),
    "LpNormalization": case("LpNormalization", 13, axis=1),
    "LpPool dilated": case("LpPool", 18, dilations=[2, 1], p=3, **_WINDOW),
    "LpPool ceil": case("LpPool", 18, ceil_mode=1, strides=[2, 2], **_WINDOW),
    "Resize axes": case("Resize", 18, None, f32([2, 3]), axes=[3, 2], mode="linear"),
    "Resize axes sizes": case("Resize", 18, None, None, [10], axes=[-2], mode="linear"),
    "Resize not_larger": case(
        "Resize", 18, None, None, [10, 30], axes=[2, 3], keep_aspect_ratio_policy="not_larger"
    ),
    "Resize not_smaller": case(
        "Resize", 18, None, None, [5, 12], axes=[2, 3], keep_aspect_ratio_policy="not_smaller"
    ),
    "Resize symmetric": case(
        "Resize",
        19,
        None,
        f32([1, 1, 2, 2]),
        mode="linear",
        coordinate_transformation_mode="half_pixel_symmetric",
    ),
    "Resize by a fraction": case("Resize", 13, None, f32([1, 1, 1.5, 0.6]), mode="cubic"),
    "Resize channels": case("Resize", 13, None, f32([1, 2, 2, 1])),
    "Resize antialias": case("Resize", 18, None, None, [1, 4, 2, 3], mode="linear", antialias=1),
    "Resize as PyTorch does": case(
        "Resize", 13, None, f32([1, 1, 2, 2]), nearest_mode="floor", **_ASYMMETRIC
    ),
    "Resize rounding up": case(
        "Resize", 13, None, f32([1, 1, 2, 3]), nearest_mode="round_prefer_ceil", **_ASYMMETRIC
    ),
    "Resize with empty scales": case("Resize", 11, f32([]), f32([]), [1, 4, 10, 9], mode="linear"),
    "Resize to a pixel": case(
        "Resize",
        13,
        None,
        None,
        [1, 4, 1, 3],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    "Resize-10": case("Resize", 10, f32([1, 1, 0.6, 2])),
    "Upsample linear": case("Upsample", 9, f32([1, 1, 2, 2]), mode="linear"),
    "GridSample": case("GridSample", 20, _GRID, mode="linear"),
    "GridSample cubic": case("GridSample", 20, _GRID / 2, mode="cubic"),
    "GridSample volume": case("GridSample", 20, np.tanh(weights(1, 2, 2, 2, 3)), data=IMAGE[None]),
    "RoiAlign": case("RoiAlign", 16, f32([[1, 1, 4, 3]]), [0], output_height=2, sampling_ratio=2),
    "SpaceToDepth CRD": case("SpaceToDepth", 28, data=weights(1, 2, 4, 4), blocksize=2, mode="CRD"),
    "Gelu tanh": case("Gelu", 20, approximate="tanh"),
    "Clip below": case("Clip", 13, f32(0.1)),
    "Clip above": case("Clip", 13, None, f32(0.1)),
    "Clip crossed": case("Clip", 13, f32(1), f32(0.1)),
    "Clip integers": case("Clip", 13, np.int8(3), data=_BYTES),
    "HardSwish half": case("HardSwish", 14, data=IMAGE.astype("float16")),
    "Elu half": case("Elu", 14, data=IMAGE.astype("float16")),
    "Dropout mask": case("Dropout", 13, results=2),
    "DequantizeLinear blocks": case(
        "DequantizeLinear", 21, abs(weights(1, 2, 5, 6)), data=_BYTES, block_size=2
    ),
    "Dropout": case("Dropout", 13, f32(0.3), np.False_, seed=1),
    "ScatterND none": case("ScatterND", 16, [[0, 1, 2]], weights(1, 6, seed=2), reduction="none"),
    "ScatterElements none": case(
        "ScatterElements", 18, [[[[1]]]], f32([[[[9]]]]), axis=1, reduction="none"
    ),
    "QuantizeLinear no zero": case("QuantizeLinear", 13, f32(0.02)),
    "QuantizeLinear output_dtype": case("QuantizeLinear", 21, f32(0.02), output_dtype=3),
    "QuantizeLinear one scale": case("QuantizeLinear", 13, f32([0.02]), np.int8([1])),
    "Pow of an integer": case("Pow", 13, np.int64(2)),
    "QuantizeLinear 16 bits": case("QuantizeLinear", 21, f32(0.01), np.int16(3)),
    "DequantizeLinear no zero": case("DequantizeLinear", 13, f32([1, 2, 3, 4]), data=_BYTES),
    "DequantizeLinear one scale": case("DequantizeLinear", 13, f32([2]), np.int8([1]), data=_BYTES),
    "DequantizeLinear half": case("DequantizeLinear", 19, np.float16(0.5), np.int8(1), data=_BYTES),
    "Constant float": constant(value_float=1.5),
    "Constant ints": constant(value_ints=[1, 2, 3, 4, 5, 6]),
    "Reshape allowzero": case("Reshape", 14, [0, -1], allowzero=0),
    "Cast saturate": case("Cast", 19, to=6, saturate=1),
    "CastLike saturate": case("CastLike", 19, np.int32(1), saturate=1),
    "Gemm without C": case("Gemm", 13, weights(6, 2), None, data=IMAGE[0, 0]),
    "LayerNormalization": case("LayerNormalization", 17, weights(6)),
    "GroupNormalization": case("GroupNormalization", 21, weights(4), weights(4), num_groups=2),
    "RMSNormalization": case("RMSNormalization", 23, weights(6)),
    "Swish": case("Swish", 24),
    "CenterCropPad": case("CenterCropPad", 18, [3, 8], axes=[2, 3]),
    "Attention": case("Attention", 23, weights(1, 4, 5, 6, seed=1), weights(1, 4, 5, 6, seed=2)),
}
