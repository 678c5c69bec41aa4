from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relay.rewrites.nearest import is_plain_resize, picks_like_default
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def resize_as_upsampling(mod: tvm.IRModule) -> tvm.IRModule:
    class ResizeAsUpsampling(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            before, after = (old.args[0].checked_type.shape, old.checked_type.shape)
            if not picks_like_default(old.attrs, before, after):
                return new
            layout = old.attrs.layout
            axes = map(layout.index, "HW")
            scales = [int(after[axis]) / int(before[axis]) for axis in axes]
            if any(scale % 1 for scale in scales):
                return new
            made = relay.nn.upsampling(new.args[0], *scales, layout=layout)
            return relay.Call(made.op, made.args, made.attrs, span=old.span)

    rewriter = ResizeAsUpsampling(require_type=True, rewrite_once=True)
    nearest = {"method": "nearest_neighbor"}
    rewriter.pattern = dfp.is_op("image.resize2d")(None).has_attr(nearest)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    return is_plain_resize(obstacle.node) and not obstacle.refused()


REWRITE = Rewrite(
    resize_as_upsampling, "spell nearest-neighbour resizes as nn.upsampling", _applies
)
