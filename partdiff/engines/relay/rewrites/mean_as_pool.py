from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def mean_as_pool(mod: tvm.IRModule) -> tvm.IRModule:
    class MeanAsPool(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            axes = sorted(int(axis) % 4 for axis in old.attrs.axis or ())
            layout = {"[1, 2]": "NHWC", "[2, 3]": "NCHW"}.get(str(axes))
            rank = len(old.args[0].checked_type.shape)
            rounds = "float" not in old.checked_type.dtype
            if not layout or old.attrs.exclude or rank != 4 or rounds:
                return new
            pool = relay.nn.global_avg_pool2d(new.args[0], layout)
            return pool if old.attrs.keepdims else relay.reshape(pool, [0, -1])

    rewriter = MeanAsPool(require_type=True, rewrite_once=True)
    rewriter.pattern = dfp.is_op("mean")(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    ranks = {len(each.type.shape) for each in obstacle.node.inputs}
    return obstacle.node.op == "mean" and ranks <= {0, 4}  # 0 if unknown


REWRITE = Rewrite(mean_as_pool, "spell spatial means as global average pools", _applies)
