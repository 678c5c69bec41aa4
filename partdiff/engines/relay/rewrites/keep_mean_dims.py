from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def keep_mean_dims(mod: tvm.IRModule) -> tvm.IRModule:
    class KeepMeanDims(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            shape = [getattr(n, "value", -1) for n in old.checked_type.shape]
            if old.attrs.keepdims or shape.count(-1) > 1:
                return new
            mean = relay.mean(new.args[0], old.attrs.axis, True, old.attrs.exclude)
            return relay.reshape(mean, shape)

    rewriter = KeepMeanDims(require_type=True, rewrite_once=True)
    rewriter.pattern = dfp.is_op("mean")(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    verdict = obstacle.verdict
    return obstacle.node.op == "mean" and verdict is not None and verdict.subject == "keepdims"


REWRITE = Rewrite(keep_mean_dims, "give each mean keepdims, and reshape afterwards", _applies)
