"""Changes the mode of a pixel shuffle, by putting the channels that it reads in another order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, List, Optional

from partdiff.engines.relay.rewrites.limits.channelwise import is_channelwise, remade
from partdiff.engines.relay.rewrites.limits.layers import Layer, layer_of
from partdiff.engines.relay.rewrites.limits.parts import Rebuild, is_fixed
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def reorder_shuffles(mod: tvm.IRModule, mode: str) -> tvm.IRModule:
    rebuild = Rebuild(mod)
    readers = [each for value in rebuild.values for each in value.operands]

    def reordered(value: RelayTensor, order: Any, axis: int) -> Optional[Expr]:
        # The order goes into the weights of the layer above, if nothing else reads its result.
        data = [each for each in value.operands if each is None or not each.constant]
        if readers.count(value) > 1 or len(data) != 1 or data[0] is None:
            return None
        layer = layer_of(value, rebuild.now(data[0]), rebuild.parts_of(value))
        if layer and layer.groups == 1 and layer.channel_axis == axis:
            return layer.but(weights=layer.weights[order]).build()
        above = reordered(data[0], order, axis) if is_channelwise(value, axis) else None
        return above and remade(value, lambda _: above, lambda vector: vector[order], 4, axis)

    def shuffle(value: RelayTensor) -> Optional[Expr]:
        if value.op != "nn.depth_to_space" or value.attrs["mode"] == mode or not is_fixed(value):
            return None
        (data,), layout, block = value.operands, value.attrs["layout"], value.attrs["block_size"]
        axis, parts = layout.index("C"), rebuild.parts_of(value)
        # CRD has the block's offsets innermost, and DCR outermost.
        grid = (-1, block * block) if mode == "DCR" else (block * block, -1)
        order = np.arange(data.shape[axis]).reshape(grid).T.ravel()
        source = reordered(data, order, axis)
        if source is None:
            weights = np.eye(len(order))[order][:, :, None, None]
            source = Layer(parts, rebuild.now(data), data.shape, layout, weights).build()
        return parts.named(relay.nn.depth_to_space(source, block, layout, mode))

    return rebuild.finish(shuffle)


def _arguments(obstacle: Obstacle) -> List[str]:
    if obstacle.node.op != "nn.depth_to_space":
        return []
    return ["DCR" if obstacle.node.attrs["mode"] == "CRD" else "CRD"]


REWRITE = Rewrite(
    reorder_shuffles,
    "reorder the channels before each pixel shuffle, and use its mode {}",
    within_limits=_arguments,
    argument="DCR|CRD",
    example="DCR or CRD",
)
