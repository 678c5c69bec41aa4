"""Separates a branch or a loop from the plain dataflow that feeds it."""

from __future__ import annotations

from typing import Any, Container, Dict, List, Sequence, Set

import tvm
from tvm import relay

from partdiff.snapshot import work
from partdiff.worker.engines.relay.values import address, items

STAND_IN = "partdiff.control_flow"
"""The attribute of a function that stands for control flow which TVM cannot import."""

STAND_IN_HOLDS = "partdiff.holds"
"""Its attribute that names the operators inside, with spaces between them, if they are known."""

_FIELDS = {
    relay.TupleGetItem: ("tuple_value",),
    relay.If: ("cond", "true_branch", "false_branch"),
    relay.Let: ("value", "body"),
    relay.Function: ("body",),
}


def kind_of(expr: Any) -> str:
    if isinstance(expr, relay.Call) and is_stand_in(expr.op):
        return str(expr.op.attrs[STAND_IN])
    return "if" if isinstance(expr, relay.If) else "loop"


def is_stand_in(callee: Any) -> bool:
    return isinstance(callee, relay.Function) and bool(callee.attrs) and STAND_IN in callee.attrs


def is_plain(function: Any) -> bool:
    """Whether a function is dataflow alone, unlike those of the Prelude on lists and arrays."""
    if not isinstance(function, relay.Function) or is_stand_in(function):
        return False
    kinds = [parameter.type_annotation for parameter in function.params] + [function.ret_type]
    return not any(isinstance(kind, tvm.ir.TypeCall) for kind in kinds)


def computed_before(expr: Any, known: Container[int]) -> List[Any]:
    """The largest parts of `expr` that run whichever way it goes."""
    if isinstance(expr, relay.Call):
        captured = computed_before(expr.op, known) if isinstance(expr.op, relay.Let) else []
        return items(expr.args) + captured
    parts = _parts(expr)
    outer = set(parts) - _dependent(parts, expr)
    if isinstance(expr, relay.If):
        always = _parts(expr.true_branch).keys() & _parts(expr.false_branch).keys()
        always |= _parts(expr.cond).keys()
        outer = {w for w in outer if w in always or w in known or isinstance(parts[w], relay.Var)}
    edge = outer & {address(c) for inner in parts.keys() - outer for c in _children(parts[inner])}
    data = (relay.Call, relay.Var, relay.TupleGetItem)
    return [part for where, part in parts.items() if where in edge and isinstance(part, data)]


def contents(expr: Any, before: Sequence[Any], module: Any) -> Dict[str, List[str]]:
    """The attributes that list the heavy operators in `expr`, less those computed `before` it."""
    if isinstance(expr, relay.Call) and is_stand_in(expr.op):
        attrs = expr.op.attrs
        return work.contents(str(attrs[STAND_IN_HOLDS]).split()) if STAND_IN_HOLDS in attrs else {}
    inside = _parts(expr.op if isinstance(expr, relay.Call) else expr)
    if before and len(inside) > 1:
        for where in _parts(relay.Tuple(list(before))):
            inside.pop(where, None)
    offloaded: Set[int] = set()
    pending = list(inside.values())
    while pending:
        part = pending.pop()
        if isinstance(part, relay.GlobalVar) and module is not None:
            called = _parts(module[part.name_hint])
            pending += [each for where, each in called.items() if where not in inside]
            inside.update(called)
        elif isinstance(part, relay.Function) and part.attrs and "Compiler" in part.attrs:
            offloaded.update(_parts(part))
    calls = {
        where: str(part.op.name)
        for where, part in inside.items()
        if isinstance(part, relay.Call) and isinstance(part.op, tvm.ir.Op)
    }
    return work.contents(
        on_host=[op for where, op in calls.items() if where not in offloaded],
        offloaded=[op for where, op in calls.items() if where in offloaded],
    )


def _parts(expr: Any) -> Dict[int, Any]:
    found: Dict[int, Any] = {}
    relay.analysis.post_order_visit(expr, lambda part: found.__setitem__(address(part), part))
    return found


def _dependent(parts: Dict[int, Any], expr: Any) -> Set[int]:
    dependent = {address(expr), *map(address, relay.analysis.bound_vars(expr))}
    for where, part in parts.items():
        if any(address(child) in dependent for child in _children(part)):
            dependent.add(where)
    return dependent


def _children(expr: Any) -> List[Any]:
    if isinstance(expr, relay.Call):
        # A call depends on what its function captures, not on the variables inside it.
        primitive = isinstance(expr.op, tvm.ir.Op)
        return items(expr.args) + ([] if primitive else items(relay.analysis.free_vars(expr.op)))
    if isinstance(expr, relay.Match):
        return [expr.data, *(clause.rhs for clause in expr.clauses)]
    if isinstance(expr, relay.Tuple):
        return items(expr.fields)
    return [getattr(expr, name) for name in _FIELDS.get(type(expr), ())]
