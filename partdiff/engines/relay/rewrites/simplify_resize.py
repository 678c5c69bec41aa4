from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relay.rewrites.nearest import is_plain_resize, picks_like_default
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def simplify_resize(mod: tvm.IRModule) -> tvm.IRModule:
    class SimplifyResize(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            shapes = old.args[0].checked_type.shape, old.checked_type.shape
            if not picks_like_default(old.attrs, *shapes):
                return new
            size, layout = old.attrs.size, old.attrs.layout
            mode = "nearest_neighbor", "asymmetric"
            made = relay.image.resize2d(new.args[0], size, None, layout, *mode)
            return relay.Call(made.op, made.args, made.attrs, span=old.span)

    rewriter = SimplifyResize(require_type=True, rewrite_once=True)
    nearest = {"method": "nearest_neighbor"}
    rewriter.pattern = dfp.is_op("image.resize2d")(None).has_attr(nearest)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    return is_plain_resize(obstacle.node) and obstacle.refused()


REWRITE = Rewrite(
    simplify_resize, "give nearest-neighbour resizes TVM's default attributes", _applies
)
