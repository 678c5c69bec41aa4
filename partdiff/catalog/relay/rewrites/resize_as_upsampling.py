from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def resize_as_upsampling(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            layout = old.attrs.layout
            before = old.args[0].checked_type.concrete_shape
            after = old.checked_type.concrete_shape
            scales = [after[i] / before[i] for i in map(layout.index, "HW")]
            if any(scale % 1 for scale in scales):
                return new
            return relay.nn.upsampling(new.args[0], *scales, layout=layout)

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    nearest = {"method": "nearest_neighbor"}
    rewriter.pattern = dfp.is_op("image.resize2d")(None).has_attr(nearest)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    return obstacle.node.op == "image.resize2d" and not obstacle.refused()


REWRITE = Rewrite(
    resize_as_upsampling,
    "spell nearest-neighbour resizes as nn.upsampling",
    _applies,
)
