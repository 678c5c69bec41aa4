"""All that a replacement's code uses on Relax. Scripts hold copies, and none runs from here."""

# ruff: noqa: F401  (generated code uses these imports)
from __future__ import annotations

import contextlib
import math
import zlib
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Callable, Dict

from partdiff.codegen.replacement.helpers import (
    as_array,
    as_python,
    close,
    float_type,
    holds_integer,
)
from partdiff.engines.relax.rewrites.values import plain

if TYPE_CHECKING:
    import numpy as np
    import tvm
    import tvm_ffi
    from tvm import relax
    from tvm.relax.dpl import DFPattern, is_const, is_op, is_tuple, is_tuple_get_item, wildcard

    Match = Dict[DFPattern, relax.Expr]


def replace_matches(
    mod: tvm.IRModule, pattern: DFPattern, replacement: Callable[[Match, Match], relax.Expr]
) -> tvm.IRModule:
    """One pass over the bindings. TVM's `rewrite_call` would go on to rewrite its own results."""
    values = relax.analysis.get_var2val(mod["main"])
    computed = relax.Call, relax.TupleGetItem
    variables = {value: var for var, value in values.items() if isinstance(value, computed)}

    @relax.expr_functor.mutator
    class Replace(relax.PyExprMutator):
        def visit_var_binding_(self, binding: relax.VarBinding) -> None:
            if binding.value in variables and pattern.match(binding.value, values):
                calls = pattern.extract_matched_expr(binding.value, values)
                match = {part: variables.get(value, value) for part, value in calls.items()}
                with contextlib.suppress(Exception):  # such as a symbolic size, or a refused type
                    new = replacement(match, calls)
                    new = None if new is None else self.builder_.normalize(new)
                    if new is not None and tvm_ffi.structural_equal(new.ty, binding.var.ty):
                        binding = relax.VarBinding(binding.var, new)
            self.builder_.emit_normalized(binding)

    result = mod.clone()
    result["main"] = Replace(mod).visit_expr(mod["main"])
    return relax.transform.DeadCodeElimination()(relax.transform.CanonicalizeBindings()(result))


def type_of(expr: relax.Expr) -> SimpleNamespace:
    return SimpleNamespace(shape=plain(expr.ty.shape), dtype=str(expr.ty.dtype))


def is_static(expr: relax.Expr) -> bool:
    """Whether it is a constant tensor, a number or a list of numbers."""
    return not isinstance(expr, relax.Var)


def value_of(expr: relax.Expr) -> np.ndarray:
    if isinstance(expr, relax.Var):
        raise ValueError("it is not a constant")
    value = plain(expr)
    return value.numpy() if hasattr(value, "numpy") else np.array(value)


def holds(expr: relax.Expr, number: float) -> bool:
    """Whether it is a constant that has only floats close to the number."""
    value: Any = expr.value if isinstance(expr, tvm.ir.Constant) else None
    array = value.numpy() if isinstance(value, tvm.runtime.Tensor) else np.array(value)
    return array.dtype.kind == "f" and np.allclose(array.astype(float), number, rtol=1e-6, atol=0)


def as_constant(value: Any, floats: str) -> relax.Expr:
    array = as_array(value, floats)
    return relax.const(array, array.dtype.name)


def has_attributes(call: relax.Call, **wanted: Any) -> bool:
    return all(close(plain(getattr(call.attrs, name)), wanted[name]) for name in wanted)
