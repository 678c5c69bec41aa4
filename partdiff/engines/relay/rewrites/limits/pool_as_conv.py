"""Writes an average pool as a depthwise convolution, which other steps can then split."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer
from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.limits.windows import (
    is_plain_pool,
    pool_counts,
    pool_padding,
    rescaled,
)
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.refusals import allowed_attribute, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def pool_as_conv(mod: tvm.IRModule, windows: str) -> tvm.IRModule:
    # It leaves the pools whose window has these sizes. With "none" it leaves none.
    def as_convolution(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        window, layout = value.attrs["pool_size"], value.attrs["layout"]
        if not is_plain_pool(value) or Sizes(windows).has_all(window):
            return None
        shape, divisor = value.operands[0].shape, int(pool_counts(value).max())
        channels = shape[layout.index("C")]
        layer = Layer(parts, data, shape, layout, np.full((channels, 1, *window), 1 / divisor))
        layer = layer.but(
            groups=channels, strides=value.attrs["strides"], padding=pool_padding(value)
        )
        return rescaled(value, layer.build(), divisor, parts)

    return replaced(mod, ["nn.avg_pool2d"], as_convolution)


def _arguments(obstacle: Obstacle) -> List[str]:
    if kind_of(obstacle.node) != "avg":
        return []
    return [*allowed_attribute(obstacle, "pool_size")[:1], "none"]


def _describe(argument: str) -> str:
    which = "" if argument == "none" else worded(" whose window is not {}", argument)
    return f"write average pools{which} as depthwise convolutions"


REWRITE = Rewrite(
    pool_as_conv,
    "write average pools as depthwise convolutions",
    within_limits=_arguments,
    argument=f"none|{SIZES}",
    example="1..7 or none",
    describe=_describe,
)
