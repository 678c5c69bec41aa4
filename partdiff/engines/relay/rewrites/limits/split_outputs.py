"""Splits a layer with too many output channels into layers side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.engines.relay.rewrites.limits.split_groups import in_groups
from partdiff.engines.relay.rewrites.limits.split_inputs import splitting

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def split_outputs(mod: tvm.IRModule, kind: str, most: str, way: str) -> tvm.IRModule:
    # Only a grouped convolution has its input cut too, in this `way`.
    def split(layer: Layer) -> Optional[Expr]:
        writes = layer.outputs // layer.groups
        if layer.outputs <= int(most):
            return None
        if layer.groups > 1:
            return in_groups(layer, int(most) // writes, way) if writes <= int(most) else None
        shares = np.split(layer.weights, range(int(most), layer.outputs, int(most)))
        results = [layer.but(weights=share).build() for share in shares]
        return layer.parts.joined(results, layer.channel_axis)

    return rewritten_layers(mod, kind, split)


REWRITE = splitting(split_outputs, "output")
