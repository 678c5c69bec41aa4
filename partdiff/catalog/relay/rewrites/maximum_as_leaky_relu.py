from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def maximum_as_leaky_relu(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            first, second = new.args
            scaled_first = (
                isinstance(first, relay.Call) and second in first.args
            )
            x, scaled = (second, first) if scaled_first else (first, second)
            alpha = next(
                a for a in scaled.args if isinstance(a, relay.Constant)
            ).data.numpy()
            if alpha.size != 1 or not 0 <= alpha.item() <= 1:
                return new
            return relay.nn.leaky_relu(x, alpha.item())

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    x = dfp.wildcard()
    scaled = dfp.is_op("multiply")(x, dfp.is_constant())
    rewriter.pattern = dfp.is_op("maximum")(x, scaled) | dfp.is_op("maximum")(
        scaled, x
    )
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


REWRITE = Rewrite(
    maximum_as_leaky_relu,
    "spell max(x, alpha * x) as nn.leaky_relu",
    at("maximum"),
)
