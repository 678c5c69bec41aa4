from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites import restore_pads
from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def fold_pads(mod: tvm.IRModule) -> tvm.IRModule:
    @relax.expr_functor.mutator
    class FoldPads(relax.PyExprMutator):
        def visit_call_(self, call: relax.Call) -> relax.Expr:
            call = self.visit_expr_post_order(call)
            op = getattr(call.op, "name", "")
            if op not in ("relax.nn.conv2d", "relax.nn.max_pool2d"):
                return call
            transpose = self.producer(call.args[0], "relax.permute_dims")
            pad = self.producer((call if transpose is None else transpose).args[0], "relax.nn.pad")
            if pad is None or pad.attrs.pad_mode != "constant" or pad.attrs.pad_value != 0:
                return call
            attrs = {
                f.name: getattr(call.attrs, f.name) for f in call.attrs.__tvm_ffi_type_info__.fields
            }
            layout = attrs.get("data_layout") or attrs["layout"]
            axes = (
                list(transpose.attrs.axes or (3, 2, 1, 0))
                if transpose is not None
                else [0, 1, 2, 3]
            )
            widths = {name: list(pad.attrs.pad_width)[2 * a :][:2] for name, a in zip(layout, axes)}
            extra = [widths[name][side] for side in (0, 1) for name in "HW"]
            if len(layout) != 4 or any(widths["N"] + widths["C"]) or min(extra) < 0:
                return call
            attrs["padding"] = [old + new for old, new in zip(attrs["padding"], extra)]
            data = (
                relax.op.permute_dims(pad.args[0], axes) if transpose is not None else pad.args[0]
            )
            if op == "relax.nn.conv2d":
                return relax.op.nn.conv2d(data, call.args[1], **attrs)
            # A pool ignores its own padding. Zeros change no maximum of what a ReLU left.
            dense = list(attrs["dilation"]) == [1, 1] and not attrs["ceil_mode"]
            overlaps = max(attrs["padding"]) < min(attrs["pool_size"])
            if dense and overlaps and self.producer(pad.args[0], "relax.nn.relu") is not None:
                return relax.op.nn.max_pool2d(data, **attrs)
            return call

        def producer(self, expr: relax.Expr, op: str) -> relax.Call | None:
            value = self.lookup_binding(expr) if isinstance(expr, relax.Var) else None
            return value if getattr(getattr(value, "op", None), "name", "") == op else None

    mod["main"] = FoldPads(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(mod)


REWRITE = Rewrite(
    fold_pads,
    "fold explicit pads into the layers after them",
    at("pad"),
    before=(restore_pads.REWRITE,),
)
