"""Splits a grouped convolution into several with fewer groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.finish_parts import FINISH
from partdiff.engines.relay.rewrites.limits.layers import Layer, rewritten_layers
from partdiff.rewrites.refusals import allowed_attribute, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import tvm
    from tvm.relay import Expr


def split_groups(mod: tvm.IRModule, kind: str, groups: str, way: str) -> tvm.IRModule:
    def split(layer: Layer) -> Optional[Expr]:
        counts = [each for each in Sizes(groups).up_to(layer.groups) if layer.groups % each == 0]
        if not counts or not 1 < layer.groups // counts[0] <= 32:
            return None  # with more parts than that, `merge-groups` is the better way
        return in_groups(layer, counts[0], way)

    return rewritten_layers(mod, kind, split)


def in_groups(layer: Layer, most: int, way: str) -> Expr:
    """The layer as convolutions side by side, each with at most so many of its groups."""
    reads, writes = layer.inputs // layer.groups, layer.outputs // layer.groups
    edges, axis = [*range(0, layer.groups, most), layer.groups], layer.channel_axis
    inputs = layer.parts.sections(layer.data, layer.shape, axis, [e * reads for e in edges], way)
    results = [
        layer.but(data=data, weights=layer.weights[a * writes : b * writes], groups=b - a).build()
        for data, a, b in zip(inputs, edges, edges[1:])
    ]
    return layer.parts.joined(results, axis)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    # Many convolutions of one channel each would leave an accelerator idle.
    sizes = allowed_groups(obstacle) if kind == "grouped" else allowed_groups(obstacle)[:-1]
    return [f"{kind},{each},{way}" for each in sizes for way in ("slice", "split")]


def allowed_groups(obstacle: Obstacle) -> List[str]:
    """The last is always "1": whatever is refused here, a plain convolution may not be."""
    if kind_of(obstacle.node) not in ("depthwise", "grouped"):
        return []
    verdict = obstacle.verdict
    listed = allowed_attribute(obstacle, "groups")[:1] if verdict and verdict.limit else []
    return list(dict.fromkeys([*listed, "1"]))


REWRITE = Rewrite(
    split_groups,
    "split grouped convolutions into ones with the given number of groups",
    within_limits=_arguments,
    after=(FINISH,),
    argument=f"(depthwise|grouped),{SIZES},(slice|split)",
    example="grouped,1,slice",
    describe=lambda argument: worded("split {} into convolutions whose groups number {}", argument),
)
