"""Puts the values and comparisons of a check into words."""

from __future__ import annotations

import ast
from typing import Any, Dict, Optional, Type

from partdiff.snapshot.limit import Limit

NEGATION: Dict[Type[ast.cmpop], Type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
NEGATION.update({negated: plain for plain, negated in NEGATION.items()})

MIRROR: Dict[Type[ast.cmpop], Type[ast.cmpop]] = {
    ast.Lt: ast.Gt,
    ast.Gt: ast.Lt,
    ast.LtE: ast.GtE,
    ast.GtE: ast.LtE,
    ast.Eq: ast.Eq,
    ast.NotEq: ast.NotEq,
}

_PHRASES: Dict[Type[ast.cmpop], str] = {
    ast.NotEq: "anything but ",
    ast.IsNot: "anything but ",
    ast.NotIn: "anything but ",
    ast.Lt: "less than ",
    ast.LtE: "at most ",
    ast.Gt: "more than ",
    ast.GtE: "at least ",
}
_MOST_ITEMS = 12


def requirement(operator: Type[ast.cmpop], bound: Any) -> str:
    """What `x OPERATOR bound` asks of x."""
    listed = operator in (ast.In, ast.NotIn) and _is_sequence(bound)
    text = " or ".join(_items(bound)) if listed else show(bound)
    return _PHRASES.get(operator, "") + text


def choices(operator: Type[ast.cmpop], bound: Any) -> list[str]:
    """The values of x for which `x OPERATOR bound` holds, if it lists them."""
    if operator is ast.In and _is_sequence(bound):
        return _items(bound)
    return [show(bound)] if operator in (ast.Eq, ast.Is) else []


def limit(operator: Type[ast.cmpop], bound: Any) -> Optional[Limit]:
    """The whole numbers, or lists of them, for which `x OPERATOR bound` holds."""
    numbers = _whole_numbers(bound)
    if isinstance(numbers, int):
        return {
            ast.Eq: Limit(one_of=(numbers,)),
            ast.Lt: Limit(most=numbers - 1),
            ast.LtE: Limit(most=numbers),
            ast.Gt: Limit(least=numbers + 1),
            ast.GtE: Limit(least=numbers),
        }.get(operator)
    if numbers and operator in (ast.In, ast.Eq):
        return Limit(one_of=tuple(numbers) if operator is ast.In else (numbers,))
    return None


def multiples(step: Any) -> Optional[Limit]:
    number = _whole_numbers(step)
    return Limit(multiple_of=number) if isinstance(number, int) and number > 0 else None


def _whole_numbers(value: Any) -> Any:
    """A number, or nested lists of numbers. None if the value holds anything else."""
    if _is_sequence(value) or isinstance(value, range):
        items = [_whole_numbers(item) for item in value]
        return None if None in items else items
    number = getattr(value, "value", value)
    return number if type(number) is int else None


def is_symbolic(value: Any) -> bool:
    if type(value).__name__ == "TensorType":
        value = value.shape
    if _is_sequence(value):
        return any(map(is_symbolic, value))
    return type(value).__name__ in ("Any", "SizeVar", "Var") and not hasattr(value, "vid")


def class_names(classes: Any) -> str:
    """The second argument of `isinstance`."""
    listed = getattr(classes, "__args__", classes if isinstance(classes, tuple) else [classes])
    return " or ".join(each.__name__ for each in listed)


def show(value: Any) -> str:
    """Short, and the same in every run: never an address, never a whole expression."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, str):
        return str(value) or '""'
    if isinstance(value, (bool, int, float, range)) or value is None:
        return str(value)
    kind = type(value).__name__
    if kind in ("IntImm", "FloatImm", "StringImm"):
        return show(value.value)
    if kind == "Any":
        return "?"
    if kind == "Op":
        return str(value.name)
    if _is_sequence(value):
        return f"[{', '.join(_items(value))}]"
    if kind in ("TensorType", "DataType", "dtype", "SizeVar") or getattr(value, "ndim", 1) == 0:
        return str(value)
    return f"a {kind}"


def _is_sequence(value: Any) -> bool:
    sequence = isinstance(value, (list, tuple, set, frozenset))
    return sequence or type(value).__name__ in ("Array", "ShapeExpr", "ShapeTuple", "Shape")


def _items(values: Any) -> list[str]:
    items = [show(item) for item in values]
    if isinstance(values, (set, frozenset)):
        items.sort()
    return items if len(items) <= _MOST_ITEMS else [*items[:_MOST_ITEMS], "..."]
