"""Makes a convolution pad opposite sides alike, by adding zeros to its kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import CONVOLUTIONS, kind_of
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def even_padding(mod: tvm.IRModule) -> tvm.IRModule:
    def evened(layer: Layer) -> Optional[Expr]:
        if all(before == after for before, after in layer.padding) or max(layer.dilation) > 1:
            return None
        zeros = [[max(pair) - each for each in pair] for pair in layer.padding]
        weights = np.pad(layer.weights, [[0, 0], [0, 0], *zeros])
        return layer.but(weights=weights, padding=[[max(p)] * 2 for p in layer.padding]).build()

    for kind in ("conv", "depthwise", "grouped"):
        mod = rewritten_layers(mod, kind, evened)
    return mod


def _arguments(obstacle: Obstacle) -> List[str]:
    about_padding = obstacle.verdict is not None and obstacle.verdict.subject == "padding"
    return [""] if about_padding and kind_of(obstacle.node) in CONVOLUTIONS else []


REWRITE = Rewrite(
    even_padding,
    "add zeros to kernels, so that convolutions pad opposite sides alike",
    within_limits=_arguments,
)
