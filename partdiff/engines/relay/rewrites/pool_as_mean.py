from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def pool_as_mean(mod: tvm.IRModule) -> tvm.IRModule:
    class PoolAsMean(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            if "float" not in old.checked_type.dtype:
                return new
            axes = [old.attrs.layout.index(axis) for axis in "HW"]
            return relay.mean(new.args[0], axes, keepdims=True)

    rewriter = PoolAsMean(require_type=True, rewrite_once=True)
    rewriter.pattern = dfp.is_op("nn.global_avg_pool2d")(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


REWRITE = Rewrite(pool_as_mean, "spell global average pools as means", at("global_avg_pool2d"))
