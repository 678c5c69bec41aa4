"""Writes a transposed convolution as a convolution for each offset in its stride, and a shuffle."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Optional

from partdiff.engines.relay.rewrites.limits.layers import layer_of
from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def deconv_as_conv(mod: tvm.IRModule) -> tvm.IRModule:
    def as_convolution(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        layer = layer_of(value, data, parts)
        if layer is None or len(set(layer.strides)) > 1 or max(layer.dilation) > 1:
            return None
        block, zeros, padding = layer.strides[0], [], []
        for at, axis in enumerate(layer.image_axes):
            # Output block q, at offset r, reads input q - m with the tap block * m + r + before.
            before = layer.padding[at][0]
            ahead, behind = math.ceil(before / block), (layer.kernel[at] - 1 - before) // block
            if behind < 0:
                return None
            zeros.append([block * ahead - before, block * (behind + 1) + before - layer.kernel[at]])
            blocks = math.ceil(value.shape[axis] / block)
            padding.append([behind, max(0, blocks + ahead - layer.shape[axis])])
        weights = np.pad(layer.weights, [[0, 0], [0, 0], *zeros])
        height, width = (size // block for size in weights.shape[2:])
        weights = weights.reshape(layer.outputs, layer.inputs, height, block, width, block)
        weights = weights[:, :, ::-1, :, ::-1].transpose(3, 5, 0, 1, 2, 4)
        plain = layer.but(
            op="nn.conv2d",
            weights=weights.reshape(-1, layer.inputs, height, width),
            kernel_layout="OIHW" if layer.layout == "NCHW" else "HWIO",
            strides=[1, 1],
            padding=padding,
        )
        result, shape = plain.build(), list(value.shape)
        if block > 1:
            result = parts.named(relay.nn.depth_to_space(result, block, layer.layout, "DCR"))
        for axis in layer.image_axes:
            shape[axis] = plain.result_shape[axis] * block
        return parts.cropped(result, shape, {a: range(value.shape[a]) for a in layer.image_axes})

    return replaced(mod, ["nn.conv2d_transpose"], as_convolution)


REWRITE = Rewrite(
    deconv_as_conv,
    "write transposed convolutions as convolutions and pixel shuffles",
    within_limits=lambda obstacle: [""] if obstacle.node.op == "nn.conv2d_transpose" else [],
)
