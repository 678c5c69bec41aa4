"""Moves padding that a backend refuses out of a convolution or a pool, into a pad before it."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.limits.windows import is_plain_pool, pool_padding, rescaled
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.refusals import CONVOLUTIONS, POOLS, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def separate_padding(mod: tvm.IRModule, kind: str, most: str) -> tvm.IRModule:
    # It leaves the operators that pad opposite sides alike, and by no more than `most`.
    def fits(padding: List[List[int]]) -> bool:
        return all(before == after <= int(most) for before, after in padding)

    def of_layer(layer: Layer) -> Optional[Expr]:
        if fits(layer.padding):
            return None
        data = layer.parts.padded(layer.data, 4, dict(zip(layer.image_axes, layer.padding)))
        return layer.but(data=data, padding=[[0, 0], [0, 0]]).build()

    def of_pool(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        attrs = value.attrs
        if not is_plain_pool(value) or (fits(pool_padding(value)) and not attrs["ceil_mode"]):
            return None
        widths = dict(zip(map(attrs["layout"].index, "HW"), pool_padding(value)))
        filler = float(np.finfo(value.dtype).min) if kind == "max" else 0
        data = parts.padded(data, 4, widths, filler)
        pool = relay.nn.max_pool2d if kind == "max" else relay.nn.avg_pool2d
        data = parts.named(pool(data, attrs["pool_size"], attrs["strides"], layout=attrs["layout"]))
        return data if kind == "max" else rescaled(value, data, np.prod(attrs["pool_size"]), parts)

    if kind in ("max", "avg"):
        return replaced(mod, [f"nn.{kind}_pool2d"], of_pool)
    return rewritten_layers(mod, kind, of_layer)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind, verdict = kind_of(obstacle.node), obstacle.verdict
    if kind not in (*CONVOLUTIONS, *POOLS) or verdict is None or not obstacle.refused():
        return []
    if verdict.subject not in ("padding", "ceil_mode", "count_include_pad"):
        return []
    most = int(verdict.limit.most or 0) if verdict.limit else 0
    return [f"{kind},{each}" for each in dict.fromkeys([max(most, 0), 0])]


REWRITE = Rewrite(
    separate_padding,
    "move padding that is uneven or too wide into a pad of its own",
    within_limits=_arguments,
    argument=rf"{any_of([*CONVOLUTIONS, *POOLS])},\d{{1,9}}",
    example="conv,0",
    describe=lambda argument: worded("move the padding of {} into pads of their own", argument),
)
