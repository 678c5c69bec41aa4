"""The checks on convolutions, pools and pads. Each yields None for a limit that is met."""

from __future__ import annotations

import math
from typing import Iterator, Optional, Sequence

from partdiff.snapshot import RuleVerdict
from partdiff.snapshot.limit import Limit
from partdiff.worker.checks.value_limits import broken, exactly, refusal
from partdiff.worker.dpu.elementwise import pad_value
from partdiff.worker.dpu.layers import XLayer
from partdiff.worker.dpu.targets import Target

Refusals = Iterator[Optional[RuleVerdict]]
_OLD_POOL_PADDING = (4, 4)


def convolution(layer: XLayer, target: Target) -> Refusals:
    groups, area = layer.call.attrs["groups"], math.prod(layer.kernel)
    yield broken("kernel_size", area, Limit(most=target.kernel_area), "the kernel's area")
    if target.style == "new" and groups == 1:
        return  # PyXIR's condition ends in `or groups == 1`, which overrides every limit before it
    if not target.grouped:
        yield broken("groups", groups, exactly(1))
    yield broken("strides", layer.strides, target.conv_stride)
    yield from _kernel_and_channels(layer, target)
    if target.style != "own":
        yield _padding(layer, _most_padding(layer, target))
    if target.style == "new":
        depth = area * math.ceil(layer.channels_in / target.parallelism)
        yield broken("kernel_size", depth, Limit(most=target.bank_depth), "the bank depth it takes")


def deconvolution(layer: XLayer, target: Target) -> Refusals:
    if target.style == "own":
        yield from convolution(layer, target)
        return
    yield from _kernel_and_channels(layer, target)
    yield _padding(layer, [size - 1 for size in layer.kernel])
    if target.style == "new":
        yield broken("strides", layer.strides, Limit(1, 16))
    else:
        width = layer.strides[1] * layer.shape[1]
        yield broken("strides", width, Limit(most=target.channels), "stride times output channels")


def pooling(layer: XLayer, target: Target) -> Refusals:
    averages = "avg" in layer.call.op
    sizes = target.avg_pool_kernel if averages else target.max_pool_kernel
    yield broken("pool_size", layer.kernel, sizes, "the pooling window")
    if averages and target.style == "new" and layer.kernel[0] != layer.kernel[1]:
        yield refusal("pool_size", layer.kernel, "a square", "the pooling window")
    yield broken("strides", layer.strides, target.pool_stride)
    yield broken("shape", layer.shape[1], Limit(1, target.channels), "the channel count")
    if target.style != "own":
        yield _padding(layer, _most_padding(layer, target))


def pad(layer: XLayer, target: Target) -> Refusals:
    if pad_value(layer.call) != 0:
        value = pad_value(layer.call)
        yield refusal("pad_value", value if math.isfinite(value) else "not finite", 0)
    if target.style == "own":
        return
    reader, *others = layer.consumers
    if others or reader.kind not in ("Convolution", "Pooling"):
        required = "one convolution or pool"
        yield refusal("consumer", _readers(layer), required, "what reads the pad")
    else:
        yield _padding(layer, _most_padding(reader, target), "pad_width")


def _readers(layer: XLayer) -> str:
    reader, *others = layer.consumers
    if others:
        return f"{len(layer.consumers)} layers"
    if reader.node is not None:
        return reader.node.op
    return "PyXIR's own transpose to NCHW" if reader.kind == "Transpose" else "the model's output"


def _kernel_and_channels(layer: XLayer, target: Target) -> Refusals:
    channels = Limit(1, target.channels)
    yield broken("kernel_size", layer.kernel, target.conv_kernel)
    yield broken("shape", layer.channels_in, channels, "the input channel count")
    yield broken("shape", layer.shape[1], channels, "the output channel count")
    if target.style == "own":
        yield broken("dilation", layer.dilation, exactly(1, 2, 4))
        return
    spread = max(layer.dilation) * layer.channels_in
    if spread > layer.channels_in:
        yield broken("dilation", spread, channels, "dilation times input channels")
    if any(dilation > 1 and stride > 1 for dilation, stride in zip(layer.dilation, layer.strides)):
        yield refusal("strides", layer.strides, "1 wherever the kernel is dilated")


def _most_padding(window: XLayer, target: Target) -> Sequence[int]:
    if window.kind == "Pooling" and target.style == "old":
        return _OLD_POOL_PADDING
    if window.kind == "Convolution" and target.style == "new":
        return [(size - 1) * gap + 1 for size, gap in zip(window.kernel, window.dilation)]
    return [size - 1 for size in window.kernel]


def _padding(layer: XLayer, most: Sequence[int], subject: str = "padding") -> Optional[RuleVerdict]:
    for name, sides, bound in zip(("height", "width"), layer.padding[2:], most):
        if not Limit(0, bound).admits(sides):
            return refusal(subject, sides, Limit(0, bound), f"the padding of the {name}")
    return None
