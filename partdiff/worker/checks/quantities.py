"""Works out what an expression of a check stands for: which property of which operand."""

from __future__ import annotations

import ast
import re
from typing import Any, FrozenSet, NamedTuple, Optional

from partdiff.worker.checks.operands import Owner, owner_of
from partdiff.worker.checks.requirements import show
from partdiff.worker.checks.scope import Scope

_PROPERTIES = {"shape": "shape", "concrete_shape": "shape", "dtype": "dtype", "ndim": "rank"}
_SAME_THING = ("checked_type", "ty", "struct_info", "values", "value", "fields", "data")
_CONVERSIONS = ("int", "float", "str", "list", "tuple", "sorted", "map", "dict")


class Quantity(NamedTuple):
    kind: str = "unknown"
    """operand, operator, shape, rank, dimension, dtype, attributes, attribute, length, variety,
    members, setting, test, named, list or unknown."""
    owner: Owner = Owner()
    name: str = ""
    position: Optional[int] = None
    whole: str = ""
    """The value of the attribute or list of which this is a part."""
    item: Any = None
    """For a list, the Quantity of its elements."""


def words(name: str) -> str:
    """A name as a phrase: `get_batch_mode` is "batch mode"."""
    return re.sub(r"^(?:(?:get|is|has|check) )+", "", name.replace("_", " ").strip())


def quantity(scope: Scope, node: ast.expr, followed: FrozenSet[ast.AST] = frozenset()) -> Quantity:
    value = _value(scope, node)
    kind = type(value).__name__
    if kind.endswith("Attrs") or getattr(node, "id", getattr(node, "attr", "")) == "attrs":
        return Quantity("attributes")
    if not kind.endswith("Imm"):
        key = _value(scope, _key(node)) if isinstance(node, ast.Subscript) else None
        owner = owner_of(value, scope.local_values(), key)
        if owner:
            return Quantity("shape" if kind in ("Array", "ShapeExpr") else "operand", owner)
    if isinstance(node, ast.Name):
        return _variable(scope, node, followed)
    if isinstance(node, ast.Attribute):
        return _member(quantity(scope, node.value, followed), node.attr, value)
    if isinstance(node, ast.Subscript):
        whole, key = quantity(scope, node.value, followed), _value(scope, _key(node))
        if isinstance(key, str):
            return _member(whole, key, value)
        if isinstance(node.slice, ast.Slice):
            return Quantity("list", item=_element(whole))
        return _element(whole, key if isinstance(key, int) else None)
    if isinstance(node, ast.Call):
        return _result(scope, node, followed)
    if isinstance(node, ast.IfExp):
        return quantity(scope, node.body, followed)
    if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        item = quantity(scope, node.elt, followed)
        is_shape = item.kind == "dimension"
        return Quantity("shape", item.owner) if is_shape else Quantity("list", item=item)
    if isinstance(node, (ast.Tuple, ast.List)) and node.elts:
        parts = [quantity(scope, part, followed) for part in node.elts]
        names = " and ".join(dict.fromkeys(part.name or part.owner.name for part in parts))
        if {part.kind for part in parts} == {"attribute"}:
            return Quantity("named", name=f"pair of {names}")
        if {part.kind for part in parts} == {"dtype"}:
            return Quantity("dtype", Owner(names))
    return Quantity()


def _value(scope: Scope, node: ast.expr) -> Any:
    try:
        return scope.value(node)
    except Exception:  # such as the variable of a comprehension that has ended
        return None


def _key(node: ast.Subscript) -> ast.expr:
    """Python 3.8 wraps it."""
    return getattr(node.slice, "value") if type(node.slice).__name__ == "Index" else node.slice  # noqa: B009


def _member(whole: Quantity, name: str, value: Any) -> Quantity:
    if whole.kind == "attributes":
        return Quantity("attribute", name=name, whole=show(value))
    if name in _PROPERTIES:
        return Quantity(_PROPERTIES[name], whole.owner)
    if name == "op":
        return Quantity("operator", whole.owner)
    if name in _SAME_THING or whole.kind == "operator":
        return whole
    return Quantity("named", name=words(name))


def _element(whole: Quantity, index: Optional[int] = None) -> Quantity:
    if whole.kind == "list":
        item: Quantity = whole.item
        return item
    if whole.kind == "shape":
        return Quantity("dimension", whole.owner, position=index)
    if whole.kind == "attribute":
        return (
            whole._replace(position=-1 if index is None else index)
            if whole.position is None
            else whole
        )
    if whole.name in ("args", "params", ""):
        return Quantity("operand" if whole.name or whole.kind == "operand" else "unknown")
    return Quantity("named", name=f"entry of the {whole.name}")


def _result(scope: Scope, node: ast.Call, followed: FrozenSet[ast.AST]) -> Quantity:
    name = getattr(node.func, "id", getattr(node.func, "attr", ""))
    if not node.args:
        method = isinstance(node.func, ast.Attribute)
        return Quantity() if method or node.keywords else Quantity("setting", name=words(name))
    of = quantity(scope, node.args[-1], followed)
    if name == "len" and of.kind == "shape":
        return Quantity("rank", of.owner)
    if name == "len":
        return of if of.kind == "variety" else of._replace(kind="length")
    if name == "set":
        return of._replace(kind="variety", whole=show(_value(scope, node.args[0])))
    if name in _CONVERSIONS or (of.kind == "dtype" and len(node.args) == 1):
        return of
    if words(name) in _PROPERTIES:
        return Quantity(_PROPERTIES[words(name)], of.owner)
    return Quantity()


def _variable(scope: Scope, node: ast.Name, followed: FrozenSet[ast.AST]) -> Quantity:
    """Follow it to its loop, its assignment or the caller's argument."""
    named, found = Quantity("named", name=words(node.id)), Quantity()
    loop = scope.function.loop_over(node)
    assigned = scope.function.last_assignment(scope.activation, node.id, followed)
    if loop is not None:
        found = _element(quantity(scope, loop, followed))
    else:
        home, source = scope.caller, scope.arguments.get(node.id)
        if isinstance(assigned, ast.Assign):
            home, source, followed = scope, assigned.value, followed | {assigned}
        value = _value(scope, node)
        if home and source:
            stale = isinstance(value, (str, int)) and show(value) != show(_value(home, source))
            found = found if stale else quantity(home, source, followed)
    return named if found.kind == "unknown" else found
