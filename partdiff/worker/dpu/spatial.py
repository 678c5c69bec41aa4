"""Convolutions, pools and upsamplings as PyXIR's layers, which always work in NCHW."""

from __future__ import annotations

import math
from typing import Callable, Dict, List, Sequence

from partdiff.snapshot import Node
from partdiff.worker.checks.value_limits import broken, exactly
from partdiff.worker.dpu.layers import PyxirError, XLayer, reorder
from partdiff.worker.dpu.targets import OLDEST

_PLAIN_RESIZE = {
    "coordinate_transformation_mode": "asymmetric",
    "rounding_method": "",
    "cubic_alpha": -0.5,
    "cubic_exclude": 0,
}


def transposed(data: XLayer, axes: Sequence[int], node: Node | None = None) -> XLayer:
    return XLayer("Transpose", node, [data.shape[axis] for axis in axes], [data], axes=list(axes))


def spatial_layer(node: Node, data: XLayer, version: str) -> XLayer:
    """The layer, between a pair of transposes if the call is not in NCHW."""
    if node.op == "image.resize2d":
        for name, value in _PLAIN_RESIZE.items():
            objection = broken(name, node.attrs[name], exactly(value))
            if objection:
                sizes = dict(zip(node.layout, data.shape), **dict(zip("HW", node.attrs["size"])))
                return XLayer("AnyOp", node, list(sizes.values()), [data], objection=objection)
    if node.layout != "NHWC":
        return BUILDERS[node.op](node, data)
    if node.op == "nn.conv2d_transpose" and data.kind == "Transpose" and data.node is None:
        _refuse_bare_producer(node, data.inputs[0])
    layer = BUILDERS[node.op](node, transposed(data, (0, 3, 1, 2)))
    if node.op == "nn.conv2d_transpose" and version == OLDEST:
        # That release reads the sizes as if from NCHW, and so takes the width and the channels.
        layer.shape[2:] = _deconvolved(layer, data.shape[2:])
    return transposed(layer, (0, 2, 3, 1))


def wrapped_on_sight(node: Node) -> bool:
    """Whether PyXIR adds the transposes as it translates the call, rather than in a later pass."""
    late = ("nn.conv2d_transpose", "nn.adaptive_avg_pool2d", "nn.upsampling", "image.resize2d")
    return node.op in BUILDERS and node.op not in late and node.layout == "NHWC"


def _refuse_bare_producer(node: Node, producer: XLayer) -> None:
    if wrapped_on_sight(producer.call):
        raise PyxirError(
            KeyError,
            node,
            "PyXIR cannot translate an NHWC transposed convolution that directly follows a "
            "convolution or pool. Put a bias or a batch norm between them.",
        )


def _padding(node: Node) -> List[List[int]]:
    sides = node.attrs["padding"]
    top, left, bottom, right = sides * (4 // len(sides))
    return [[0, 0], [0, 0], [top, bottom], [left, right]]


def _weighted(kind: str, node: Node, data: XLayer, kernel_layout: str) -> XLayer:
    """All but the height and width of the output."""
    if node.inputs[1].node is not None:
        raise PyxirError(
            AssertionError,
            node,
            "PyXIR needs a convolution's weights to be a constant, and these are computed. "
            "Export the model in floating point, with its weights stored in the file.",
        )
    weights = [size or 0 for size in node.inputs[1].type.shape]
    outputs, inputs, *kernel = reorder(weights, kernel_layout, "OIHW")
    layer = XLayer(kind, node, [data.shape[0], outputs], [data], kernel=kernel)
    layer.strides, layer.dilation = node.attrs["strides"], node.attrs["dilation"]
    layer.padding, layer.channels_in = _padding(node), inputs * node.attrs["groups"]
    return layer


def _convolution(node: Node, data: XLayer) -> XLayer:
    layer = _weighted("Convolution", node, data, node.attrs["kernel_layout"])
    if node.attrs["channels"] not in (None, layer.shape[1]):
        raise PyxirError(
            AssertionError,
            node,
            "PyXIR miscounts the channels of a depthwise convolution whose depth multiplier is "
            "above 1. Use a multiplier of 1.",
        )
    for axis in (0, 1):
        reach = layer.dilation[axis] * (layer.kernel[axis] - 1) + 1
        room = data.shape[axis + 2] + sum(layer.padding[axis + 2]) - reach
        layer.shape.append(int(room / layer.strides[axis] + 1))
    return layer


def _deconvolution(node: Node, data: XLayer) -> XLayer:
    swapped = node.attrs["kernel_layout"].translate(str.maketrans("IO", "OI"))
    layer = _weighted("Conv2DTranspose", node, data, swapped)
    if node.attrs["channels"] not in (None, layer.shape[1]) or data.shape[1] != layer.channels_in:
        raise PyxirError(
            AssertionError,
            node,
            "PyXIR swaps the input and output channels of a transposed convolution's kernel, as "
            "TVM 0.8 needed. With a later TVM it translates only one that has as many outputs as "
            "inputs. Use an upsampling and a convolution instead.",
        )
    layer.shape += _deconvolved(layer, data.shape[2:])
    return layer


def _deconvolved(layer: XLayer, sizes: Sequence[int]) -> List[int]:
    windows = list(zip(sizes, layer.kernel, layer.call.attrs["strides"], layer.padding[2:]))
    if all(sum(pad) == k - s and abs(pad[0] - pad[1]) <= 1 for _, k, s, pad in windows):
        return [size * s for size, _, s, _ in windows]
    if all(pad[0] == 0 for *_, pad in windows):
        return [(size - 1) * s + k for size, k, s, _ in windows]
    raise PyxirError(
        NotImplementedError,
        layer.node,
        "PyXIR translates a transposed convolution only if its padding is TensorFlow's SAME, "
        "or zero on the top and left. Use no padding and crop the result.",
    )


def _pool(node: Node, data: XLayer) -> XLayer:
    layer = XLayer("Pooling", node, data.shape[:2], [data], kernel=node.attrs["pool_size"])
    layer.strides, layer.padding = node.attrs["strides"], _padding(node)
    rounded = math.ceil if node.attrs["ceil_mode"] else math.floor
    for size, k, s, pad in zip(data.shape[2:], layer.kernel, layer.strides, layer.padding[2:]):
        layer.shape.append(rounded((size + sum(pad) - k) / s) + 1)
    return layer


def _global_pool(node: Node, data: XLayer) -> XLayer:
    return XLayer("Pooling", node, [*data.shape[:2], 1, 1], [data], kernel=data.shape[2:])


def _adaptive_pool(node: Node, data: XLayer) -> XLayer:
    wanted = node.attrs["output_size"] or data.shape[2:]
    wanted = wanted * (2 // len(wanted))
    strides = [size // count for size, count in zip(data.shape[2:], wanted)]
    kernel = [size - (count - 1) * s for size, count, s in zip(data.shape[2:], wanted, strides)]
    return XLayer("Pooling", node, data.shape[:2] + wanted, [data], kernel=kernel, strides=strides)


def _upsampling(node: Node, data: XLayer) -> XLayer:
    if node.op == "nn.upsampling":
        scales = [node.attrs["scale_h"], node.attrs["scale_w"]]
    else:
        scales = [after / (size or 1) for after, size in zip(node.attrs["size"], data.shape[2:])]
    sizes = [int(size * scale) for size, scale in zip(data.shape[2:], scales)]
    return XLayer("Upsampling2D", node, data.shape[:2] + sizes, [data], strides=scales)


BUILDERS: Dict[str, Callable[[Node, XLayer], XLayer]] = {
    "nn.conv2d": _convolution,
    "nn.conv2d_transpose": _deconvolution,
    "nn.max_pool2d": _pool,
    "nn.avg_pool2d": _pool,
    "nn.global_max_pool2d": _global_pool,
    "nn.global_avg_pool2d": _global_pool,
    "nn.adaptive_avg_pool2d": _adaptive_pool,
    "nn.upsampling": _upsampling,
    "image.resize2d": _upsampling,
}
