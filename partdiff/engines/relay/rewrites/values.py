"""Reads a typed module's tensors, and puts others in their places."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from partdiff.rewrites.replacement.tensors import ModelTensor, NewCall, call_operator

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def plain(value: Any) -> Any:
    if isinstance(value, tvm.ir.Array):
        return list(map(plain, value))
    if isinstance(value, tvm.tir.Any):
        return None
    return getattr(value, "value", value)


class RelayTensor(ModelTensor):
    def __init__(self, expr: Any, known: Any) -> None:
        self.key, call, kind = expr, expr, expr.checked_type
        self.shape, self.dtype = plain(kind.shape), str(kind.dtype)
        if isinstance(expr, relay.TupleGetItem):
            call, self.index = expr.tuple_value, int(expr.index)
        self.constant, self.operands = isinstance(expr, relay.Constant), []
        self.call, self.op = call, getattr(getattr(call, "op", 0), "name", "")
        if self.op:
            parts = [p for a in call.args for p in getattr(a, "fields", [a])]
            self.operands = [known.get(part) for part in parts]
            self.constant = all(o and o.constant for o in self.operands)

    @functools.cached_property
    def attrs(self) -> Any:
        attrs = self.call.attrs
        fields = tvm.ir._ffi_api.AttrsListFieldInfo(attrs) if attrs else ()
        return {str(f.name): plain(getattr(attrs, f.name)) for f in fields}

    @functools.cached_property
    def array(self) -> Any:
        expr = self.key
        if not isinstance(expr, relay.Constant):
            fold = relay.transform.FoldConstant(fold_qnn=True)
            expr = fold(tvm.IRModule.from_expr(expr))["main"].body
        return expr.data.numpy() if isinstance(expr, relay.Constant) else None


def values_of(mod: tvm.IRModule) -> Any:
    known: Any = {}

    def visit(expr: Any) -> None:
        if isinstance(getattr(expr, "_checked_type_", 0), relay.TensorType):
            known[expr] = RelayTensor(expr, known)

    relay.analysis.post_order_visit(mod["main"], visit)
    return list(known.values())


def expression(new: Any, tensor: Any, made: Any) -> Any:
    """`tensor` gives the model's own values. Equal calls are made once."""
    if isinstance(new, tuple):
        return relay.Tuple([expression(each, tensor, made) for each in new])
    if isinstance(new, ModelTensor):
        return tensor(new.key)
    if not isinstance(new, NewCall):
        return relay.const(new.copy(), new.dtype.name)
    if new not in made:
        args = [expression(each, tensor, made) for each in new.operands]
        if new.op:
            call = call_operator(relay, new.op, args, new.attrs)
            call = getattr(call, "tuple_value", call)  # of several results
            span = new.source.call.span
            expr = relay.Call(call.op, call.args, call.attrs, None, span)
        else:
            expr = relay.TupleGetItem(args[0], new.attrs)
        made[new] = made.setdefault((new.op, str(new.attrs), *args), expr)
    return made[new]


def keeps_type(old: ModelTensor, new: Any) -> bool:
    alone = expression(new, lambda e: relay.var("x", e.checked_type), {})
    try:
        typed = relay.transform.InferType()(tvm.IRModule.from_expr(alone))
    except tvm.TVMError:
        return False
    kind = typed["main"].ret_type
    shape = plain(getattr(kind, "shape", None))
    return shape == old.shape and kind.dtype == old.dtype


def substituted(mod: tvm.IRModule, values: Any, changes: Any) -> tvm.IRModule:
    """Makes each change that keeps its value's type."""
    main, mutator = mod["main"], relay.ExprMutator()
    made: Any = {}
    for value in values if changes else ():
        if value in changes and keeps_type(value, changes[value]):
            new = expression(changes[value], mutator.visit, made)
            mutator.memo_map[value.key] = new
        mutator.visit(value.key)  # in order, so the recursion stays shallow
    body = mutator.visit(main.body) if changes else main.body
    result = tvm.IRModule(dict(mod.functions), mod.type_definitions)
    result["main"] = relay.Function(main.params, body, attrs=main.attrs)
    return relay.transform.InferType()(result)
