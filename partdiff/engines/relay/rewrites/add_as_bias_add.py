from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import Aspect, ops

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr
    from tvm.relay import dataflow_pattern as dfp


def add_as_bias_add(mod: tvm.IRModule) -> tvm.IRModule:
    class AddAsBiasAdd(dfp.DFPatternCallback):
        def callback(self, old: Expr, new: Expr, _: object) -> Expr:
            first = isinstance(new.args[0], relay.Constant)
            layer, bias = list(new.args)[:: -1 if first else 1]
            shape, values = old.checked_type.shape, bias.data.numpy()
            layout = getattr(layer.attrs, "out_layout", "")
            layout = layout or getattr(layer.attrs, "data_layout", "")
            axis = layout.index("C") if layout else len(shape) - 1
            sizes = (1,) * (len(shape) - values.ndim) + values.shape
            # A bias that widens the layer's result is none.
            own = old.args[first].checked_type.shape
            if str(own) != str(shape) or not values.size == sizes[axis] == shape[axis]:
                return new
            flat = relay.const(values.ravel(), values.dtype.name)
            made = relay.nn.bias_add(layer, flat, axis)
            return relay.Call(made.op, made.args, made.attrs, span=old.span)

    op = dfp.is_op
    layer = op("nn.dense") | op("qnn.dense") | op("nn.matmul")
    for name in ("nn.conv1d", "nn.conv2d", "nn.conv3d", "qnn.conv2d"):
        layer = layer | op(name) | op(f"{name}_transpose")
    rewriter = AddAsBiasAdd(require_type=True, rewrite_once=True)
    rewriter.pattern = op("add")(layer(None), dfp.is_constant())
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


def _applies(obstacle: Obstacle) -> bool:
    if obstacle.verdict and obstacle.refused(Aspect.PRODUCER):
        return "nn.bias_add" in obstacle.verdict.choices
    if obstacle.refused(Aspect.LAYOUT, Aspect.KERNEL_LAYOUT):
        return False
    _, add, verdict = obstacle
    if verdict and verdict.outcome == "unmatched" and verdict.aspect is Aspect.PRODUCER:
        # The pattern that would take an activation may break at the bias.
        add = add if add.op == "add" else obstacle.source(add) or add
    layer = obstacle.source(add)
    return add.op == "add" and bool(layer and ops.is_layer(layer))


REWRITE = Rewrite(add_as_bias_add, "spell bias additions as nn.bias_add", _applies)
