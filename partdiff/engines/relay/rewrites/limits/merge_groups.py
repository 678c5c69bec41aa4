"""Writes a grouped convolution with fewer groups, and with zeros between the old ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.engines.relay.rewrites.limits.split_groups import allowed_groups
from partdiff.rewrites.refusals import kind_of, worded
from partdiff.rewrites.rewrite import Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def merge_groups(mod: tvm.IRModule, kind: str, groups: str) -> tvm.IRModule:
    def merged(layer: Layer) -> Optional[Expr]:
        counts = [each for each in Sizes(groups).up_to(layer.groups) if layer.groups % each == 0]
        if not counts or counts[0] == layer.groups:
            return None
        together, reads = layer.groups // counts[0], layer.weights.shape[1]
        weights = np.zeros((layer.outputs, together, reads, *layer.kernel), layer.weights.dtype)
        outputs = np.arange(layer.outputs)
        weights[outputs, outputs // (layer.outputs // layer.groups) % together] = layer.weights
        weights = weights.reshape(layer.outputs, -1, *layer.kernel)
        return layer.but(weights=weights, groups=counts[0]).build()

    return rewritten_layers(mod, kind, merged)


REWRITE = Rewrite(
    merge_groups,
    "fill grouped convolutions with zeros, to get the given number of groups",
    within_limits=lambda obstacle: [
        f"{kind_of(obstacle.node)},{each}" for each in allowed_groups(obstacle)
    ],
    argument=f"(depthwise|grouped),{SIZES}",
    example="depthwise,1",
    describe=lambda argument: worded(
        "fill {} with zeros, so that their groups number {}", argument
    ),
)
