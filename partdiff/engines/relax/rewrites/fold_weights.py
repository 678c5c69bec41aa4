from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def fold_weights(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class FoldWeights(relax.PyExprMutator):
        """What FoldConstant does for these operators, without compiling a kernel for each."""

        def visit_call_(self, call: relax.Call) -> relax.Expr:
            kind, call = call.ty, self.visit_expr_post_order(call)
            op = getattr(call.op, "name", "").rpartition(".")[2]
            if op not in ("permute_dims", "reshape", "expand_dims", "squeeze"):
                return call
            weight = call.args[0]
            weight = self.lookup_binding(weight) if isinstance(weight, relax.Var) else weight
            if not isinstance(weight, tvm.ir.GenericConst):
                return call
            array = weight.value.numpy()
            if op == "permute_dims":
                return relax.const(array.transpose(call.attrs.axes), kind.dtype)
            sizes = getattr(kind.shape, "values", [None])
            if not all(isinstance(size, tvm.ir.Constant) for size in sizes):
                return call
            return relax.const(array.reshape([int(size) for size in sizes]), kind.dtype)

    mod["main"] = FoldWeights(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(relax.transform.CanonicalizeBindings()(mod))


REWRITE = Rewrite(fold_weights, "fold reshapes and transposes of weights into the weights")
