from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def flatten_as_reshape(mod: tvm.IRModule) -> tvm.IRModule:
    class FlattenAsReshape(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            shape = [-1 if isinstance(n, tvm.tir.Any) else int(n) for n in old.checked_type.shape]
            return (
                relay.reshape(new.args[0], shape)
                if shape.count(-1) <= 1 and 0 not in shape
                else new
            )

    rewriter = FlattenAsReshape(require_type=True, rewrite_once=True)
    rewriter.pattern = (dfp.is_op("squeeze") | dfp.is_op("nn.batch_flatten"))(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


REWRITE = Rewrite(
    flatten_as_reshape, "spell squeeze and batch_flatten as reshape", at("squeeze", "batch_flatten")
)
