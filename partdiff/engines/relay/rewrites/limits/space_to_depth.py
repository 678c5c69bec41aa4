"""Moves blocks of pixels into channels, so that a convolution's kernel and stride shrink."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import allowed_attribute, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def space_to_depth(mod: tvm.IRModule, kernels: str, strides: str, way: str) -> tvm.IRModule:
    # The `way` to move them is the operator itself, slices, or a convolution of ones and zeros.
    allowed, steps = Sizes(kernels), Sizes(strides)

    def in_blocks(layer: Layer, block: int) -> Layer:
        # Zeros in front of the kernel make the padding a whole number of blocks.
        zeros = [[-before % block, 0] for before, _ in layer.padding]
        for pair, size in zip(zeros, layer.kernel):
            pair[1] = -(pair[0] + size) % block
        weights = np.pad(layer.weights, [[0, 0], [0, 0], *zeros])
        height, width = (size // block for size in weights.shape[2:])
        weights = weights.reshape(layer.outputs, -1, height, block, width, block)
        weights = weights.transpose(0, 3, 5, 1, 2, 4).reshape(layer.outputs, -1, height, width)
        return layer.but(weights=weights, strides=[each // block for each in layer.strides])

    def moved(layer: Layer, block: int, sizes: List[int]) -> Expr:
        # `sizes` are the height and width that are read. They may be more or less than there is.
        parts, axes = layer.parts, layer.image_axes
        extra = [[0, max(0, size - layer.shape[axis])] for axis, size in zip(axes, sizes)]
        spans = {axis: range(min(size, layer.shape[axis])) for axis, size in zip(axes, sizes)}
        # A convolution of this stride drops an incomplete block by itself.
        if way == "conv" and all(layer.shape[a] - s < block for a, s in zip(axes, sizes)):
            data = layer.data
        else:
            data = parts.cropped(layer.data, layer.shape, spans)
        if way == "conv":
            ones = np.eye(block * block * layer.inputs, dtype=layer.weights.dtype)
            weights = ones.reshape(len(ones), block, block, -1).transpose(0, 3, 1, 2)
            return layer.but(data=data, weights=weights, strides=[block] * 2, padding=extra).build()
        data = parts.padded(data, 4, dict(zip(axes, extra)))
        if way == "operator":
            return parts.named(relay.nn.space_to_depth(data, block, layer.layout))
        shape, phases = layer.resized(dict(zip(axes, sizes))), []
        for offsets in itertools.product(range(block), repeat=2):
            spans = {axis: range(at, shape[axis], block) for axis, at in zip(axes, offsets)}
            phases.append(parts.cropped(data, shape, spans))
        return parts.joined(phases, layer.channel_axis)

    def rewritten(layer: Layer) -> Optional[Expr]:
        if max(layer.dilation) > 1:
            return None
        common = math.gcd(*layer.strides)
        for block in (each for each in range(1, common + 1) if common % each == 0):
            new = in_blocks(layer, block)
            if steps.has_all(new.strides) and all(map(allowed.rounded_up, new.kernel)):
                break
        if block == 1:
            return None
        sizes, padding = [], []
        for at, axis in enumerate(layer.image_axes):
            before = math.ceil(layer.padding[at][0] / block)
            needed = (layer.result_shape[axis] - 1) * new.strides[at] + new.kernel[at] - before
            there = math.ceil(layer.shape[axis] / block)
            if needed < 1:
                return None  # it reads nothing but padding
            # Blocks that no window reaches may stay, unless they would add a window.
            sizes.append(block * (there if there - needed < new.strides[at] else needed))
            padding.append([before, max(0, needed - there)])
        return new.but(data=moved(layer, block, sizes), padding=padding).build()

    return rewritten_layers(mod, "conv", rewritten)


def _arguments(obstacle: Obstacle) -> List[str]:
    if kind_of(obstacle.node) != "conv" or math.gcd(*obstacle.node.attrs["strides"]) == 1:
        return []
    limits = [f"{each},1.." for each in allowed_attribute(obstacle, "kernel_size")[:1]]
    limits += [f"1..,{each}" for each in allowed_attribute(obstacle, "strides")[:1]]
    return [f"{each},{way}" for each in limits for way in ("operator", "slice", "conv")]


def _describe(argument: str) -> str:
    kernels, strides, _ = argument.split(",")
    limits = ["a kernel of {0}"] * (kernels != "1..") + ["a stride of {1}"] * (strides != "1..")
    wanted = worded(" and ".join(limits), argument)
    return f"write strided convolutions as space-to-depth and {wanted or 'a convolution'}"


REWRITE = Rewrite(
    space_to_depth,
    "move pixels into channels before strided convolutions, to get the given kernels and strides",
    within_limits=_arguments,
    argument=f"{SIZES},{SIZES},(operator|slice|conv)",
    example="1..5,1+2,operator",
    describe=_describe,
)
