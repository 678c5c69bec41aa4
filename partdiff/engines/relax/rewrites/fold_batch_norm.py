from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites import fold_weights
from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relax


def fold_batch_norm(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class FoldBatchNorm(relax.PyExprMutator):
        """A batch norm becomes part of the convolution before it, or else a multiply and an add."""

        def visit_tuple_getitem_(self, item: relax.TupleGetItem) -> relax.Expr:
            item = self.visit_expr_post_order(item)
            norm = self.producer(item.tuple_value, "relax.nn.batch_norm")
            if norm is None or item.index != 0 or norm.attrs.training or not self.has_weights(norm):
                return item
            data, attrs = norm.args[0], norm.attrs
            gamma, beta, mean, variance = (w.value.numpy().astype("float64") for w in norm.args[1:])
            scale = (gamma if attrs.scale else 1) / np.sqrt(variance + attrs.epsilon)
            shift = (beta if attrs.center else 0) - mean * scale
            axis, dtype = attrs.axis % data.ty.ndim, data.ty.dtype
            along = [-1 if each == axis else 1 for each in range(data.ty.ndim)]
            scale, shift = scale.reshape(along), shift.reshape(along)
            bias = self.producer(data, "relax.add")
            if bias is not None and self.has_weights(bias):
                data, shift = bias.args[0], shift + bias.args[1].value.numpy() * scale
            conv = self.producer(data, "relax.nn.conv2d")
            if (
                conv is None
                or not self.has_weights(conv)
                or conv.attrs.out_layout.find("C") != axis
            ):
                scaled = relax.op.multiply(data, relax.const(scale, dtype))
            else:
                weight = conv.args[1].value.numpy()
                layout = conv.attrs.kernel_layout
                factor = scale.reshape([-1 if name == "O" else 1 for name in layout])
                weight = relax.const(weight * factor, str(weight.dtype))
                scaled = relax.Call(conv.op, [conv.args[0], weight], conv.attrs)
            return relax.op.add(scaled, relax.const(shift, dtype))

        def producer(self, expr: relax.Expr, op: str) -> relax.Call | None:
            value = self.lookup_binding(expr) if isinstance(expr, relax.Var) else None
            return value if getattr(getattr(value, "op", None), "name", "") == op else None

        def has_weights(self, call: relax.Call) -> bool:
            return all(isinstance(operand, tvm.ir.GenericConst) for operand in call.args[1:])

    mod["main"] = FoldBatchNorm(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(mod)


REWRITE = Rewrite(
    fold_batch_norm,
    "fold batch norms into the weights",
    at("batch_norm"),
    before=(fold_weights.REWRITE,),
)
