"""Writes dense layers as convolutions."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.channelwise import ImageView
from partdiff.engines.relay.rewrites.limits.layers import Layer
from partdiff.engines.relay.rewrites.limits.parts import Rebuild, is_fixed, weights_of
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm.relay import Expr


def dense_as_conv2d(mod: tvm.IRModule, kernel: str) -> tvm.IRModule:
    # With kernel="window", a layer that reads a flattened image gets a kernel of that image's size.
    rebuild = Rebuild(mod)
    layouts = [each.attrs["data_layout"] for each in rebuild.values if each.op == "nn.conv2d"]
    view = ImageView(rebuild, "NHWC" if "NHWC" in layouts else "NCHW")

    def as_convolution(value: RelayTensor) -> Optional[Expr]:
        if value.op not in ("nn.dense", "nn.matmul") or value.attrs.get("transpose_a"):
            return view.follow(value)
        (data, matrix), parts = value.operands, rebuild.parts_of(value)
        weights = weights_of(matrix)
        if not is_fixed(value) or weights is None or (value.ndim, weights.ndim) != (2, 2):
            return None
        weights = weights if value.attrs.get("transpose_b", True) else weights.T
        source = data
        while source.op in ("reshape", "squeeze", "nn.batch_flatten"):
            source = source.operands[0]
        is_image = source.ndim == 4 and source.shape[0] == data.shape[0] and all(source.shape)
        if is_image and (kernel == "window" or source.shape == view.shape(data)):
            image, shape = rebuild.now(source), source.shape
        else:
            image, shape = view.image(data, parts), view.shape(data)
        weights = weights.reshape(-1, *shape[1:])
        weights = weights.transpose([view.layout.index(axis) for axis in "NCHW"])
        return view.computed(value, Layer(parts, image, shape, view.layout, weights).build(), parts)

    return rebuild.finish(as_convolution)


def _arguments(obstacle: Obstacle) -> List[str]:
    if obstacle.node.op not in ("nn.dense", "nn.matmul"):
        return []
    return ["window", "1x1"]


REWRITE = Rewrite(
    dense_as_conv2d,
    "write dense layers as convolutions",
    within_limits=_arguments,
    argument="window|1x1",
    example="window or 1x1",
)
