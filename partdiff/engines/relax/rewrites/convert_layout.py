from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites import cancel_transposes, fold_weights
from partdiff.rewrites.shared import converting

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def convert_layout(
    mod: tvm.IRModule, data: str, kernel: str = "", transposed: str = "IOHW"
) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class WidenBiases(relax.PyExprMutator):
        """ConvertLayout leaves an operator in the old layout if its operands differ in rank."""

        def visit_call_(self, call: relax.Call) -> relax.Expr:
            call = self.visit_expr_post_order(call)
            if getattr(call.op, "name", "") in ("relax.add", "relax.subtract", "relax.multiply"):
                data, bias = call.args
                if isinstance(bias, tvm.ir.GenericConst) and 0 < bias.ty.ndim < data.ty.ndim == 4:
                    wide = bias.value.numpy()[(None,) * (4 - bias.ty.ndim)]
                    return relax.Call(call.op, [data, relax.const(wide, bias.ty.dtype)])
            return call

    layouts = {"relax.nn.conv2d": [data, kernel or {"NCHW": "OIHW", "NHWC": "HWIO"}[data]]}
    if data == "NCHW":
        layouts["relax.nn.conv2d_transpose"] = [data, transposed]
        mod["main"] = WidenBiases(mod).visit_expr(mod["main"])
    return relax.transform.ConvertLayout(layouts)(mod)


REWRITE = converting(convert_layout, fold_weights.REWRITE, cancel_transposes.REWRITE)
