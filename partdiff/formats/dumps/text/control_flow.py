"""Finds the plain dataflow that feeds a branch or a loop, by the same rule as the worker."""

from __future__ import annotations

from collections.abc import Container, Mapping

from partdiff.formats.dumps.order import post_order
from partdiff.formats.dumps.size_caps import Budget
from partdiff.formats.dumps.text import syntax
from partdiff.formats.dumps.text.syntax import Expr
from partdiff.snapshot import work

_DATA = (syntax.Primitive, syntax.Call, syntax.Var, syntax.Item)


def computed_before(whole: Expr, known: Container[Expr], budget: Budget) -> list[Expr]:
    """The largest parts of `whole` that run whichever way it goes."""

    def within(root: Expr) -> list[Expr]:
        found = post_order([root], lambda expr: expr.parts)
        budget.spend(sum(1 + len(expr.parts) for expr in found))
        return found

    if isinstance(whole, syntax.Call):
        callee = whole.parts[0]
        scoped = isinstance(callee, syntax.Opaque) and callee.binds
        return whole.parts[1:] + (computed_before(callee, known, budget) if scoped else [])
    parts = within(whole)
    inner = {whole, *(var for part in parts for var in _bound_by(part))}
    for part in parts:
        if not inner.isdisjoint(_read_by(part)):
            inner.add(part)
    if isinstance(whole, syntax.If):
        condition, taken, other = (set(within(part)) for part in whole.parts)
        always = condition | (taken & other)
        inner.update(
            part
            for part in parts
            if not (part in always or part in known or isinstance(part, syntax.Var))
        )
    edge = {child for part in inner for child in _read_by(part)} - inner
    return [part for part in parts if part in edge and isinstance(part, _DATA)]


def contents(
    whole: Expr, before: list[Expr], functions: Mapping[str, syntax.FunctionDef], budget: Budget
) -> dict[str, list[str]]:
    """The attributes that list the heavy operators in `whole`, less those computed `before` it."""
    on_host: list[str] = []
    offloaded: list[str] = []
    seen = set(post_order(before, lambda expr: expr.parts))
    budget.spend(len(seen))
    pending = [(whole, on_host)]
    while pending:
        expr, operators = pending.pop()
        budget.spend()
        if expr in seen:
            continue
        seen.add(expr)
        if isinstance(expr, syntax.Global) and expr.name in functions:
            pending.append((functions[expr.name], operators))
        elif isinstance(expr, syntax.FunctionDef) and "Compiler" in expr.attrs:
            operators = offloaded
        elif isinstance(expr, syntax.Primitive):
            operators.append(expr.op)
        pending += [(part, operators) for part in expr.parts]
    return work.contents(on_host, offloaded)


def _read_by(expr: Expr) -> list[Expr]:
    """A call depends on its arguments, not on the variables inside the function that it calls."""
    if isinstance(expr, syntax.Call) and not isinstance(expr.parts[0], syntax.Var):
        return expr.parts[1:]
    return expr.parts


def _bound_by(expr: Expr) -> list[Expr]:
    if isinstance(expr, syntax.FunctionDef):
        return expr.parts[:-1]
    return expr.binds if isinstance(expr, syntax.Opaque) else []
