import numpy as np
import tvm
from tvm import relay
from tvm.relay import Expr
from tvm.relay import dataflow_pattern as dfp


def restore_batch_norm(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            conv = next(x for x in old.args[0].args if hasattr(x, "op"))
            axis, kind = conv.attrs.data_layout.index("C"), old.checked_type
            one = relay.const(np.ones(int(kind.shape[axis]), kind.dtype))
            zero = relay.const(np.zeros(int(kind.shape[axis]), kind.dtype))
            identity = one, zero, zero, one
            norm = relay.nn.batch_norm(new.args[0], *identity, axis, 0.0)
            return relay.Call(new.op, [norm[0]], new.attrs, span=old.span)

    op = dfp.is_op
    conv = (op("nn.conv2d") | op("nn.conv2d_transpose"))(None)
    biased = (op("nn.bias_add") | op("add"))(conv, dfp.is_constant())
    rewriter = Rewriter(require_type=True, rewrite_once=True)
    rewriter.pattern = (op("nn.relu") | op("clip"))(biased)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod
