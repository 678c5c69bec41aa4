"""Lowers a convolution's dilation, by putting zeros between the taps of its kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import CONVOLUTIONS, allowed_attribute, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def expand_dilation(mod: tvm.IRModule, kind: str, dilations: str) -> tvm.IRModule:
    allowed = Sizes(dilations)

    def expanded(layer: Layer) -> Optional[Expr]:
        if allowed.has_all(layer.dilation):
            return None
        kept = [[n for n in allowed.up_to(old) if old % n == 0] for old in layer.dilation]
        if not all(kept):
            return None
        down, across = (old // new[0] for old, new in zip(layer.dilation, kept))
        size = (layer.kernel[0] - 1) * down + 1, (layer.kernel[1] - 1) * across + 1
        if np.prod([*layer.weights.shape[:2], *size]) > 2**26:
            return None  # hundreds of megabytes of zeros help nobody
        weights = np.zeros((*layer.weights.shape[:2], *size), layer.weights.dtype)
        weights[:, :, ::down, ::across] = layer.weights
        return layer.but(weights=weights, dilation=[new[0] for new in kept]).build()

    return rewritten_layers(mod, kind, expanded)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    if kind not in CONVOLUTIONS or max(obstacle.node.attrs["dilation"]) == 1:
        return []
    # A check may refuse something else, such as a stride, only where the kernel is dilated.
    return [f"{kind},{each}" for each in allowed_attribute(obstacle, "dilation") or ["1"]]


REWRITE = Rewrite(
    expand_dilation,
    "put zeros into dilated kernels, to get the given dilations",
    within_limits=_arguments,
    argument=f"{any_of(CONVOLUTIONS)},{SIZES}",
    example="conv,1+2",
    describe=lambda argument: worded("put zeros into {}, for a dilation of {}", argument),
)
