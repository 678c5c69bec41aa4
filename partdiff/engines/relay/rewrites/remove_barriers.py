from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def remove_barriers(mod: tvm.IRModule) -> tvm.IRModule:
    class RemoveBarriers(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            return (new if isinstance(new, relay.Call) else new.tuple_value).args[0]

    rewriter = RemoveBarriers(require_type=True, rewrite_once=True)
    barrier = (dfp.is_op("annotation.stop_fusion") | dfp.is_op("copy"))(None)
    rewriter.pattern = barrier | dfp.is_tuple_get_item(dfp.is_op("nn.dropout")(None), 0)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


REWRITE = Rewrite(
    remove_barriers, "remove stop_fusion, copy and dropout", at("stop_fusion", "copy", "dropout")
)
