"""Cuts a kernel into tiles, and adds up their results. Zeros fill a tile that is too small."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, List, Optional, Sequence

from partdiff.engines.relay.rewrites.limits.finish_parts import FINISH
from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import CONVOLUTIONS, allowed_attribute, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def split_kernels(mod: tvm.IRModule, kind: str, kernels: str, form: str, way: str) -> tvm.IRModule:
    # With form="square", each tile's height equals its width. With way="overlap", all tiles have
    # the largest size. That costs more MACs, but the layer's own padding often spares the slices.
    allowed = Sizes(kernels)

    def filled(layer: Layer, starts: Sequence[int], most: List[int]) -> Optional[Expr]:
        if way == "overlap":
            return tile(layer, starts, most, "slice")
        taps = map(min, most, np.subtract(layer.kernel, starts).tolist())
        sizes = list(map(allowed.rounded_up, taps))
        return tile(layer, starts, [max(sizes)] * 2 if form == "square" else sizes, way)

    def split(layer: Layer) -> Optional[Expr]:
        if allowed.has_all(layer.kernel) and (form != "square" or len(set(layer.kernel)) == 1):
            return None
        most = [allowed.rounded_up(size) or allowed.up_to(size)[0] for size in layer.kernel]
        most = [max(most)] * 2 if form == "square" else most
        # A tile starts at a tap that is not zero, so the gaps of an expanded kernel cost nothing.
        starts: List[List[int]] = [[], []]
        for at in range(2):
            for tap in np.flatnonzero(layer.weights.any(axis=(0, 1, 3 - at))).tolist():
                if not starts[at] or tap >= starts[at][-1] + most[at]:
                    starts[at].append(tap)
        if len(starts[0]) * len(starts[1]) > 64:
            return None
        tiles = [filled(layer, each, most) for each in itertools.product(*starts)]
        tiles = [each for each in tiles if each is not None]
        return layer.parts.total(tiles) if tiles else None

    return rewritten_layers(mod, kind, split)


def tile(layer: Layer, starts: Sequence[int], sizes: List[int], way: str) -> Optional[Expr]:
    """The convolution with one rectangle of its kernel. Zeros fill what lies past the kernel."""
    (top, left), (height, width) = starts, sizes
    weights = layer.weights[:, :, top : top + height, left : left + width]
    zeros, padding, spans = [], [], {}
    for at, axis in enumerate(layer.image_axes):
        # Zeros go on the side of the tile where they spare a crop, or else around it.
        spare, gap = sizes[at] - weights.shape[2 + at], layer.dilation[at]
        in_front = min(spare, starts[at]) if starts[at] else spare // 2
        zeros.append([in_front, spare - in_front])
        first = starts[at] - in_front
        before = layer.padding[at][0] - first * gap
        after = layer.padding[at][1] - (layer.kernel[at] - first - sizes[at]) * gap
        padding.append([max(before, 0), max(after, 0)])
        spans[axis] = range(max(-before, 0), layer.shape[axis] - max(-after, 0))
    if not all(spans.values()):
        return None  # it reads nothing but padding
    data = layer.parts.cropped(layer.data, layer.shape, spans, way)
    weights = np.pad(weights, [[0, 0], [0, 0], *zeros])
    dilation = [gap if size > 1 else 1 for gap, size in zip(layer.dilation, sizes)]
    return layer.but(data=data, weights=weights, padding=padding, dilation=dilation).build()


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    sizes = allowed_attribute(obstacle, "kernel_size") if kind in CONVOLUTIONS else []
    ways = itertools.product(sizes, ("any", "square"), ("slice", "split", "overlap"))
    return [",".join([kind, *each]) for each in ways]


REWRITE = Rewrite(
    split_kernels,
    "cut or fill kernels to the given sizes",
    within_limits=_arguments,
    after=(FINISH,),
    argument=f"{any_of(CONVOLUTIONS)},{SIZES},(any|square),(slice|split|overlap)",
    example="conv,1+3,square,slice",
    describe=lambda argument: worded("cut or fill the kernels of {} to a size of {}", argument),
)
