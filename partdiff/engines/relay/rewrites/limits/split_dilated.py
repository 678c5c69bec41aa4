"""Writes a dilated convolution as a 1x1 convolution for each tap, and adds up their results."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.finish_parts import FINISH
from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.engines.relay.rewrites.limits.split_kernels import tile
from partdiff.rewrites.refusals import CONVOLUTIONS, allowed_attribute, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def split_dilated(mod: tvm.IRModule, kind: str, dilations: str, way: str) -> tvm.IRModule:
    def split(layer: Layer) -> Optional[Expr]:
        if Sizes(dilations).has_all(layer.dilation) or np.prod(layer.kernel) > 25:
            return None
        taps = itertools.product(*map(range, layer.kernel))
        terms = [
            term for term in (tile(layer, tap, [1, 1], way) for tap in taps) if term is not None
        ]
        return layer.parts.total(terms) if terms else None

    return rewritten_layers(mod, kind, split)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    sizes = allowed_attribute(obstacle, "dilation") if kind in CONVOLUTIONS else []
    return [f"{kind},{each},{way}" for each in sizes[:1] for way in ("slice", "split")]


REWRITE = Rewrite(
    split_dilated,
    "write convolutions with another dilation than the given ones as sums of 1x1 convolutions",
    within_limits=_arguments,
    after=(FINISH,),
    argument=f"{any_of(CONVOLUTIONS)},{SIZES},(slice|split)",
    example="conv,1,slice",
    describe=lambda argument: worded(
        "write {} whose dilation is not {} as sums of 1x1 convolutions", argument
    ),
)
