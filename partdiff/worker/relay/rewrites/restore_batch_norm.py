import numpy as np
import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp


def restore_batch_norm(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(
            self, old: relay.Expr, new: relay.Expr, _: object
        ) -> relay.Expr:
            conv = next(
                arg for arg in old.args[0].args if isinstance(arg, relay.Call)
            )
            axis, kind = conv.attrs.data_layout.index("C"), old.checked_type
            one = relay.const(np.ones(int(kind.shape[axis]), kind.dtype))
            zero = relay.const(np.zeros(int(kind.shape[axis]), kind.dtype))
            norm = relay.nn.batch_norm(
                new.args[0], one, zero, zero, one, axis, epsilon=0.0
            )
            return relay.Call(new.op, [norm[0]], new.attrs, span=old.span)

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    conv = (dfp.is_op("nn.conv2d") | dfp.is_op("nn.conv2d_transpose"))(None)
    biased = (dfp.is_op("nn.bias_add") | dfp.is_op("add"))(
        conv, dfp.is_constant()
    )
    rewriter.pattern = (dfp.is_op("nn.relu") | dfp.is_op("clip"))(biased)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod
