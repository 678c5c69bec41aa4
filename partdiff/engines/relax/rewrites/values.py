"""Reads a module's tensors, and puts others in their places."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from partdiff.rewrites.replacement.tensors import ModelTensor, NewCall, call_operator, content

if TYPE_CHECKING:
    import numpy as np
    import tvm
    import tvm_ffi
    from tvm import relax

TAKE_NUMBERS = ("clip", "reshape", "strided_slice", "broadcast_to", "image.resize2d")
"""After their data, these take numbers and lists of them, and no tensors."""


def plain(value: Any) -> Any:
    """None for a symbolic size."""
    if isinstance(value, tvm.ir.Constant):
        return value.value
    if isinstance(value, (relax.ShapeExpr, relax.Tuple, tvm_ffi.Array, tuple)):
        return list(map(plain, getattr(value, "values", getattr(value, "fields", value))))
    if isinstance(value, (str, tvm.ir.PrimType)):
        return str(value)
    return None if isinstance(value, relax.Expr) else value


class RelaxTensor(ModelTensor):
    def __init__(self, expr: Any) -> None:
        self.key, self.expr, self.constant = expr.__chandle__(), expr, False
        self.shape = plain(getattr(expr.ty, "shape", None))
        self.dtype = str(getattr(expr.ty, "dtype", ""))

    def computed_by(self, call: Any, known: Any, index: int) -> None:
        args, self.index, self.attrs = list(call.args), index, {}
        self.op = getattr(call.op, "name", "").partition(".")[2]
        for field in call.attrs.__tvm_ffi_type_info__.fields if call.attrs else ():
            self.attrs[field.name] = plain(getattr(call.attrs, field.name))
        if self.op == "call_tir":
            args.pop(0)  # the kernel
        self.operands = [value for each in args for value in operands_of(each, known)]


def operands_of(expr: Any, known: Any) -> Any:
    """A tuple of tensors is opened. Numbers, and lists of them, are constants."""
    if isinstance(expr, relax.Var):
        return known.setdefault(expr, [RelaxTensor(expr)])
    if isinstance(expr, relax.Tuple) and any(hasattr(each.ty, "ndim") for each in expr.fields):
        return [value for field in expr.fields for value in operands_of(field, known)]
    value, array = RelaxTensor(expr), plain(expr)
    value.array = array.numpy() if hasattr(array, "numpy") else np.array(array)
    value.shape, value.dtype = list(value.array.shape), value.array.dtype.name
    value.constant = True
    return [value]


def values_of(mod: tvm.IRModule) -> Any:
    known: Any = {}
    calls: Any = {}
    values: Any = []
    for binding in (each for block in mod["main"].body.blocks for each in block.bindings):
        var, expr, index = binding.var, binding.value, 0
        if isinstance(expr, relax.TupleGetItem):
            expr, index = calls.get(expr.tuple_value), int(expr.index)
        if isinstance(expr, relax.Call):
            calls[var], known[var] = expr, [RelaxTensor(var)]
            known[var][0].computed_by(expr, known, index)
            values += known[var] if known[var][0].shape is not None else []
        elif isinstance(expr, (relax.Var, relax.Tuple, tvm.ir.Constant)):
            known[var] = operands_of(expr, known)
    return values


def substituted(mod: tvm.IRModule, values: Any, changes: Any) -> tvm.IRModule:
    """Makes each change that keeps its value's type."""
    by_variable = {value.expr: changes[value] for value in values if value in changes}
    made: Any = {}

    @relax.expr_functor.mutator
    class Substitute(relax.PyExprMutator):
        def visit_var_binding_(self, binding: relax.VarBinding) -> None:
            new = self.expression(by_variable[binding.var]) if binding.var in by_variable else None
            if new is not None and tvm_ffi.structural_equal(new.ty, binding.var.ty):
                binding = relax.VarBinding(binding.var, new)
            self.builder_.emit_normalized(binding)

        def expression(self, new: Any) -> Any:
            """None if it has no type."""
            if isinstance(new, RelaxTensor) and not isinstance(new.expr.ty, tvm.ir.PrimType):
                return new.expr
            if not isinstance(new, (NewCall, tuple)):
                array = content(new)
                return relax.const(array.copy(), array.dtype.name)
            if isinstance(new, tuple):
                return relax.Tuple(list(map(self.expression, new)))
            if new not in made:
                count = 1 if new.op in TAKE_NUMBERS else len(new.operands)
                args = list(map(self.expression, new.operands[:count]))
                args += [content(each).tolist() for each in new.operands[count:]]
                try:
                    if new.op:
                        call = call_operator(relax.op, new.op, args, new.attrs)
                    else:
                        call = args[0][new.attrs]
                    made[new] = self.builder_.emit(call)
                except (TypeError, ValueError, RuntimeError):
                    made[new] = None
            return made[new]

    result = mod.clone()
    result["main"] = Substitute(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(relax.transform.CanonicalizeBindings()(result))
