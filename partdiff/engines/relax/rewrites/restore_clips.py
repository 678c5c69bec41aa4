from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    import tvm_ffi
    from tvm import relax


def restore_clips(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class RestoreClips(relax.PyExprMutator):
        """The ONNX importer lowers Clip to two kernels: minimum(maximum(x, low), high)."""

        def visit_call_(self, call: relax.Call) -> relax.Expr:
            call = self.visit_expr_post_order(call)
            if not call.op.same_as(tvm.ir.Op.get("relax.call_tir")):
                return call
            name = call.args[0].name_hint.rstrip("0123456789")
            if name not in ("maximum", "minimum"):
                return call
            data, *bounds = call.args[1].fields
            bound = self.number(bounds[0] if bounds else self.inner_bound(call.args[0]))
            if bound is None or not tvm_ffi.structural_equal(data.ty, call.ty):
                return call
            if name == "maximum":
                return relax.op.clip(data, bound, np.inf)
            above = self.call(data, "relax.clip")
            if above is not None and self.number(above.args[2]) == np.inf:
                low = self.number(above.args[1])
                if low is not None and low <= bound:
                    return relax.op.clip(above.args[0], low, bound)
            return relax.op.clip(data, -np.inf, bound)

        def inner_bound(self, kernel: relax.GlobalVar) -> relax.Expr:
            """Before opset 11, the bound is part of the kernel."""
            store = self.builder_.get()[kernel].body
            while hasattr(store, "body") or hasattr(store, "block"):
                store = store.body if hasattr(store, "body") else store.block
            return store.value.b

        def number(self, expr: relax.Expr) -> float | None:
            guard = self.call(expr, "relax.where")  # where(isnan(bound), infinity, bound)
            if guard is not None:
                test = self.call(guard.args[0], "relax.isnan")
                same = test is not None and test.args[0].same_as(guard.args[2])
                return self.number(guard.args[2]) if same else None
            if not isinstance(expr, tvm.ir.Constant) or "float" not in str(expr.ty):
                return None
            value = np.asarray(expr.value.numpy() if hasattr(expr.value, "numpy") else expr.value)
            return float(value) if value.ndim == 0 and not np.isnan(value) else None

        def call(self, expr: relax.Expr, op: str) -> relax.Call | None:
            value = self.lookup_binding(expr) if isinstance(expr, relax.Var) else None
            is_call = isinstance(value, relax.Call) and value.op.same_as(tvm.ir.Op.get(op))
            return value if is_call else None

    mod["main"] = RestoreClips(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(mod)


def _applies(obstacle: Obstacle) -> bool:
    return obstacle.node.attrs.get("computes") == "clip"


REWRITE = Rewrite(restore_clips, "spell the importer's Clip kernels as relax.clip", _applies)
