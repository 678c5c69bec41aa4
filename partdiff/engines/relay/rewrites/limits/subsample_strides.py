"""Runs a convolution with a smaller stride, and then drops the pixels that were not wanted."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, identity_layer, rewritten_layers
from partdiff.rewrites.refusals import CONVOLUTIONS, allowed_attribute, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def subsample_strides(mod: tvm.IRModule, kind: str, strides: str, way: str) -> tvm.IRModule:
    # The `way` to drop them is a slice, a 1x1 max pool, or 1x1 convolutions.
    allowed = Sizes(strides)

    def within(wanted: List[int]) -> List[int]:
        return [max([n for n in allowed.up_to(each) if each % n == 0] or [1]) for each in wanted]

    def subsampled(layer: Layer) -> Optional[Expr]:
        if allowed.has_all(layer.strides) or max(layer.strides) == 1:
            return None
        first = layer.but(strides=within(layer.strides))
        data, shape = first.build(), first.result_shape
        rest = [old // new for old, new in zip(layer.strides, first.strides)]
        if way == "slice":
            spans = {a: range(0, shape[a], step) for a, step in zip(layer.image_axes, rest)}
            return layer.parts.cropped(data, shape, spans)
        if way == "pool":
            return layer.parts.named(relay.nn.max_pool2d(data, [1, 1], rest, layout=layer.layout))
        while max(rest) > 1:
            later = identity_layer(layer, data, shape).but(strides=within(rest))
            if max(later.strides) == 1:
                return None
            data, shape = later.build(), later.result_shape
            rest = [old // new for old, new in zip(rest, later.strides)]
        return data

    return rewritten_layers(mod, kind, subsampled)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    sizes = allowed_attribute(obstacle, "strides") if kind in CONVOLUTIONS else []
    return [f"{kind},{each},{way}" for each in sizes for way in ("slice", "pool", "conv")]


REWRITE = Rewrite(
    subsample_strides,
    "run convolutions with the given strides, and drop pixels afterwards",
    within_limits=_arguments,
    argument=f"{any_of(CONVOLUTIONS)},{SIZES},(slice|pool|conv)",
    example="conv,1+2,slice",
    describe=lambda argument: worded("run {} with a stride of {}, and then subsample", argument),
)
