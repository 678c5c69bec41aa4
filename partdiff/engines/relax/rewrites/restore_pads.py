from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    import tvm_ffi
    from tvm import relax


def restore_pads(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class RestorePads(relax.PyExprMutator):
        """The ONNX importer lowers Pad to: out[i] = x[i - before] if inside(i) else value."""

        def visit_call_(self, call: relax.Call) -> relax.Expr:
            call = self.visit_expr_post_order(call)
            if not call.op.same_as(tvm.ir.Op.get("relax.call_tir")):
                return call
            if call.args[0].name_hint.rstrip("0123456789") != "pad":
                return call
            data, store = call.args[1].fields[0], self.builder_.get()[call.args[0]].body
            while hasattr(store, "body") or hasattr(store, "block"):
                store = store.body if hasattr(store, "body") else store.block
            if not isinstance(store.value, relax.Call):  # every width is zero, unless it crops
                return data if tvm_ffi.structural_equal(data.ty, call.ty) else call
            _, load, value = store.value.args
            simplify = tvm.sym.Analyzer().simplify
            widths = []
            for axis, (old, new) in enumerate(zip(data.ty.shape.values, call.ty.shape.values)):
                before = simplify(store.indices[axis] - load.indices[axis])
                widths += [before, simplify(new - old - before)]
            if not all(isinstance(number, tvm.ir.Constant) for number in [*widths, value]):
                return call
            return relax.op.nn.pad(data, list(map(int, widths)), "constant", float(value.value))

    mod["main"] = RestorePads(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(mod)


def _applies(obstacle: Obstacle) -> bool:
    return obstacle.node.attrs.get("computes") == "pad"


REWRITE = Rewrite(restore_pads, "spell the importer's Pad kernels as relax.nn.pad", _applies)
