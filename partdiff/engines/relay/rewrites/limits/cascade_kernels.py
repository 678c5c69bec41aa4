"""Shrinks a kernel with convolutions alone: earlier ones copy shifted pixels into more channels."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import allowed_attribute, kind_of, worded
from partdiff.rewrites.rewrite import Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def cascade_kernels(mod: tvm.IRModule, kernels: str) -> tvm.IRModule:
    allowed = Sizes(kernels)

    def gathering(stage: int, size: int) -> Any:
        # On one axis, [new copy, old copy, tap]. Copy i is shifted by i * (size - 1) pixels.
        ones = np.zeros((stage + 1, stage, size), "float32")
        ones[range(stage), range(stage), 0] = ones[stage, stage - 1, size - 1] = 1
        return ones

    def cascade(layer: Layer) -> Optional[Expr]:
        longest = max(layer.kernel)
        if allowed.rounded_up(longest) or max(layer.dilation) > 1:
            return None
        size = allowed.up_to(longest)[0]
        count = math.ceil((longest - size) / (size - 1)) if size > 1 else 0
        if not 0 < count <= 3:
            return None  # the channels grow with the square of the count
        reach = size + count * (size - 1)
        padding = [[a, b + reach - taps] for (a, b), taps in zip(layer.padding, layer.kernel)]
        data, same = layer.data, np.eye(layer.inputs, dtype="float32")
        for stage in range(1, count + 1):
            ones = gathering(stage, size)
            weights = np.einsum("aiy,bjx,cd->abcijdyx", ones, ones, same)
            weights = weights.reshape((stage + 1) ** 2 * layer.inputs, -1, size, size)
            data = layer.but(data=data, weights=weights, strides=[1, 1], padding=padding).build()
            padding = [[0, 0], [0, 0]]
        weights = np.zeros((layer.outputs, count + 1, count + 1, layer.inputs, size, size))
        for row, column in itertools.product(*map(range, layer.kernel)):
            down, across = (min(tap // (size - 1), count) for tap in (row, column))
            y, x = row - down * (size - 1), column - across * (size - 1)
            weights[:, down, across, :, y, x] = layer.weights[:, :, row, column]
        weights = weights.reshape(layer.outputs, -1, size, size)
        return layer.but(data=data, weights=weights, padding=padding).build()

    return rewritten_layers(mod, "conv", cascade)


REWRITE = Rewrite(
    cascade_kernels,
    "write large kernels as a cascade of convolutions with the given sizes",
    within_limits=lambda obstacle: (
        allowed_attribute(obstacle, "kernel_size")[:1] if kind_of(obstacle.node) == "conv" else []
    ),
    argument=SIZES,
    example="1..3",
    describe=lambda argument: worded(
        "write large convolutions as a cascade of ones with a kernel of {}", argument
    ),
)
