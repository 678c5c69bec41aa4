"""Splits a layer with too many input channels into layers on shares of them, and adds those up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Optional

from partdiff.engines.relay.rewrites.limits.finish_parts import FINISH
from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.engines.relay.rewrites.limits.split_groups import in_groups
from partdiff.rewrites.refusals import LAYERS, any_of, kind_of, most_channels, worded
from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm.relay import Expr


def split_inputs(mod: tvm.IRModule, kind: str, most: str, way: str) -> tvm.IRModule:
    def split(layer: Layer) -> Optional[Expr]:
        reads = layer.inputs // layer.groups
        if layer.inputs <= int(most):
            return None
        if layer.groups > 1:
            return in_groups(layer, int(most) // reads, way) if reads <= int(most) else None
        edges = [*range(0, layer.inputs, int(most)), layer.inputs]
        shares = layer.parts.sections(layer.data, layer.shape, layer.channel_axis, edges, way)
        terms = [
            layer.but(data=data, weights=layer.weights[:, first:end]).build()
            for data, first, end in zip(shares, edges, edges[1:])
        ]
        return layer.parts.total(terms)

    return rewritten_layers(mod, kind, split)


def splitting(function: Callable[..., Any], side: str) -> Rewrite:
    """Declares the rewrite for too many "input" or "output" channels."""
    summary = f"split {{}} into ones of at most {{}} {side} channels"
    return Rewrite(
        function,
        summary.format("layers", "so many"),
        within_limits=lambda obstacle: [
            f"{kind_of(obstacle.node)},{most},{way}"
            for most in most_channels(obstacle, side)
            for way in ("slice", "split")
        ],
        after=(FINISH,),
        argument=rf"{any_of(LAYERS)},[1-9]\d{{0,8}},(slice|split)",
        example="conv,1024,slice",
        describe=lambda argument: worded(summary, argument),
    )


REWRITE = splitting(split_inputs, "input")
