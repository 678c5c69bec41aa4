from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def cancel_transposes(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class CancelTransposes(relax.PyExprMutator):
        def visit_call_(self, call: relax.Call) -> relax.Expr:
            call = self.visit_expr_post_order(call)
            if self.name(call) != "permute_dims":
                return call
            above, between = self.producer(call), None
            if self.name(above) in (
                "clip",
                "relu",
                "relu6",
                "leakyrelu",
                "sigmoid",
                "silu",
                "tanh",
            ):
                above, between = self.producer(above), above
            if self.name(above) != "permute_dims" or not self.axes(call):
                return call
            data, axes = above.args[0], [self.axes(above)[axis] for axis in self.axes(call)]
            if between is not None:
                data = relax.Call(between.op, [data, *list(between.args)[1:]], between.attrs)
            return data if axes == sorted(axes) else relax.op.permute_dims(data, axes)

        def name(self, expr: relax.Expr) -> str:
            return getattr(getattr(expr, "op", None), "name", "").rpartition(".")[2]

        def producer(self, call: relax.Call) -> relax.Expr:
            return (
                self.lookup_binding(call.args[0]) if isinstance(call.args[0], relax.Var) else None
            )

        def axes(self, call: relax.Call) -> list[int]:
            rank = call.args[0].ty.ndim
            return [axis % rank for axis in call.attrs.axes or reversed(range(rank))]

    mod["main"] = CancelTransposes(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(relax.transform.CanonicalizeBindings()(mod))


REWRITE = Rewrite(cancel_transposes, "cancel transposes that undo each other", at("permute_dims"))
