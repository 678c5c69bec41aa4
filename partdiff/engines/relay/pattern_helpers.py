"""All that a replacement's code uses on Relay. Scripts hold copies, and none runs from here."""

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
from partdiff.engines.relay.rewrites.values import plain

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay.dataflow_pattern import (
        DFPattern,
        DFPatternCallback,
        is_constant,
        is_op,
        is_tuple,
        is_tuple_get_item,
        wildcard,
    )

    Match = Dict[DFPattern, relay.Expr]


def type_of(expr: relay.Expr) -> SimpleNamespace:
    kind = expr._checked_type_ or relay.transform.InferTypeLocal(expr)
    return SimpleNamespace(shape=[getattr(n, "value", None) for n in kind.shape], dtype=kind.dtype)


def replace_matches(
    mod: tvm.IRModule, pattern: DFPattern, replacement: Callable[[Match], relay.Expr]
) -> tvm.IRModule:
    def callback(pre: relay.Expr, post: relay.Expr, found: Any) -> relay.Expr:
        with contextlib.suppress(Exception):  # such as a symbolic size, or a type that is refused
            new = replacement({part: exprs[0] or post for part, exprs in found.items()})
            if new and type_of(new) == type_of(pre) and relay.analysis.free_vars(pre):
                return new
        return post

    rewriter = DFPatternCallback(rewrite_once=True)
    rewriter.pattern, rewriter.callback = pattern, callback
    mod["main"] = rewriter.rewrite(mod["main"])
    return mod


def is_static(expr: relay.Expr) -> bool:
    """Whether it is a constant, or is computed from constants alone."""
    return not relay.analysis.free_vars(expr)


def value_of(expr: relay.Expr) -> np.ndarray:
    if relay.analysis.free_vars(expr):
        raise ValueError("it is not computed from constants alone")
    folded = relay.transform.FoldConstant(fold_qnn=True)(tvm.IRModule.from_expr(expr))
    return folded["main"].body.data.numpy()


def holds(expr: relay.Expr, number: float) -> bool:
    """Whether it is computed from constants alone, and has only floats close to the number."""
    if relay.analysis.free_vars(expr) or "float" not in type_of(expr).dtype:
        return False
    folded = relay.transform.FoldConstant(fold_qnn=True)(tvm.IRModule.from_expr(expr))
    return np.allclose(folded["main"].body.data.numpy().astype(float), number, rtol=1e-6, atol=0)


def as_constant(value: Any, floats: str) -> relay.Constant:
    array = as_array(value, floats)
    return relay.const(array, array.dtype.name)


def has_attributes(call: relay.Call, **wanted: Any) -> bool:
    return all(close(plain(getattr(call.attrs, name)), wanted[name]) for name in wanted)


def named_like(old: relay.Call, call: relay.Call) -> relay.Call:
    return relay.Call(call.op, call.args, call.attrs, span=old.span)


def once(made: Dict[Any, relay.Call], call: relay.Call) -> relay.Call:
    """The first call that was equal to this one, so that all matches share its result."""
    return made.setdefault((call.op, tvm.ir.structural_hash(call.attrs), *call.args), call)
