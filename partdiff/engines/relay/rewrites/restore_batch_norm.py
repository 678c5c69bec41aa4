from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import Aspect, ops

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def restore_batch_norm(mod: tvm.IRModule) -> tvm.IRModule:
    class RestoreBatchNorm(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            conv = next(x for x in old.args[0].args if hasattr(x, "op"))
            axis, kind = conv.attrs.data_layout.index("C"), old.checked_type
            if "float" not in kind.dtype or conv.attrs.data_layout not in ("NCHW", "NHWC"):
                return new
            one = relay.const(np.ones(int(kind.shape[axis]), kind.dtype))
            zero = relay.const(np.zeros(int(kind.shape[axis]), kind.dtype))
            identity = one, zero, zero, one
            norm = relay.nn.batch_norm(new.args[0], *identity, axis, 0.0)
            return relay.Call(new.op, [norm[0]], new.attrs, span=old.span)

    op = dfp.is_op
    conv = (op("nn.conv2d") | op("nn.conv2d_transpose"))(None)
    biased = (op("nn.bias_add") | op("add"))(conv, dfp.is_constant())
    rewriter = RestoreBatchNorm(require_type=True, rewrite_once=True)
    rewriter.pattern = (op("nn.relu") | op("clip"))(biased)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    node, bias = obstacle.node, obstacle.source(obstacle.node)
    after_bias = bias and ops.family(bias) == "add" and len(bias.producers) == 1
    refused = node.op in ("nn.relu", "clip") and obstacle.refused(Aspect.PRODUCER)
    return refused and bool(after_bias)


REWRITE = Rewrite(
    restore_batch_norm, "put an identity batch norm between each bias and its ReLU", _applies
)
