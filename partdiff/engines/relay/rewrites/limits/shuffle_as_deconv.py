"""Writes a pixel shuffle as a transposed convolution, for a backend that takes neither mode."""

from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relay.rewrites.limits.layers import Layer
from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def shuffle_as_deconv(mod: tvm.IRModule) -> tvm.IRModule:
    def as_deconv(value: RelayTensor, data: Expr, parts: Parts) -> Expr:
        shape, layout = value.operands[0].shape, value.attrs["layout"]
        block, channels = value.attrs["block_size"], shape[layout.index("C")]
        # Each weight says which channel goes to an output channel, at an offset in the block.
        if value.attrs["mode"] == "CRD":
            weights = np.eye(channels).reshape(-1, block, block, channels).transpose(0, 3, 1, 2)
        else:
            weights = np.eye(channels).reshape(block, block, -1, channels).transpose(2, 3, 0, 1)
        layer = Layer(parts, data, shape, layout, weights).but(
            op="nn.conv2d_transpose",
            strides=[block, block],
            kernel_layout="IOHW" if layout == "NCHW" else "HWOI",
        )
        return layer.build()

    return replaced(mod, ["nn.depth_to_space"], as_deconv)


REWRITE = Rewrite(
    shuffle_as_deconv,
    "write pixel shuffles as transposed convolutions",
    within_limits=lambda obstacle: [""] if obstacle.node.op == "nn.depth_to_space" else [],
)
