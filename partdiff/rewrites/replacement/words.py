"""A replacement in a few words."""

from __future__ import annotations

import ast
from typing import Any, List, Tuple

from partdiff.rewrites.replacement.matching import ParsedSide, dotted
from partdiff.rewrites.replacement.syntax import Replacement, calls, is_method, side
from partdiff.snapshot import ops

_LONGEST = 44
_INFIX = {
    "greater": (">", 0),
    "greater_equal": (">=", 0),
    "less": ("<", 0),
    "add": ("+", 1),
    "subtract": ("-", 1),
    "multiply": ("*", 2),
    "divide": ("/", 2),
    "power": ("**", 4),
}
_SIGNS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*"},
    **{ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
}
_TIGHT = 5


def summary(replacement: Replacement, name: str = "") -> str:
    """`name` is what to call the old side if it is too long to write out."""
    old = formula(replacement.old, name)
    if not operators(replacement.new):
        changes = "change nothing" if " and " in old else "changes nothing"
        return f"drop {old}, which {changes}"
    new = formula(replacement.new)
    if new == old:
        return f"give {old} another form of its operands or attributes"
    return f"write {old} as {new}"


def operators(text: str) -> List[str]:
    """In the order in which they are computed, each once."""
    found = sorted(calls(text), key=lambda call: call.end_col_offset)
    return list(dict.fromkeys(map(_name, found)))


def formula(text: str, name: str = "") -> str:
    """Such as "1 / (1 + exp(-x))". One operator is given by its name."""
    listed, whole = operators(text), side(text)
    written = _written(whole.result, whole)[0]
    infix = any(op in _INFIX for op in listed)
    if len(written) <= _LONGEST and infix:
        return written
    if len(listed) == 1:
        return listed[0]
    return name or f"{', '.join(listed[:-1])} and {listed[-1]}"


def _name(call: Any) -> str:
    kernel = [each.value for each in call.keywords if each.arg == "computes"]
    name = getattr(kernel[0], "value", "") if kernel else ""
    return ops.bare(str(name) or dotted(call.func))


def _written(node: Any, whole: ParsedSide, most: int = 12) -> Tuple[str, int]:
    """The text, and how tightly it binds."""

    def part(each: Any, least: int = 0) -> str:
        text, binds = _written(each, whole, most - 1)
        return text if binds >= least else f"({text})"

    if most == 0:
        return "." * (_LONGEST + 1), _TIGHT
    if isinstance(node, ast.Name):
        named = node.id in whole.parts
        return _written(whole.parts[node.id], whole, most - 1) if named else (node.id, _TIGHT)
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return f"{node.value:.4g}", _TIGHT
    if isinstance(node, ast.UnaryOp):
        return f"-{part(node.operand, 3)}", 3
    if isinstance(node, ast.BinOp):
        sign = _SIGNS.get(type(node.op), "**")
        return f"{part(node.left, 3)} {sign} {part(node.right, 3)}", 0
    if isinstance(node, ast.Subscript):
        return _written(node.value, whole, most - 1)
    if isinstance(node, ast.Tuple):
        return ", ".join(map(part, node.elts)), _TIGHT
    if not isinstance(node, ast.Call):
        return "[...]", _TIGHT
    if is_method(node):
        return _written(node.func.value, whole, most - 1)  # type: ignore[attr-defined]
    op = _name(node)
    if op == "negative" and node.args:
        return f"-{part(node.args[0], 3)}", 3
    if op in _INFIX and len(node.args) == 2:
        symbol, binds = _INFIX[op]
        left, right = node.args
        return f"{part(left, binds)} {symbol} {part(right, binds + 1)}", binds
    bounds = [k.value for k in node.keywords if k.arg in ("a_min", "a_max")]
    return f"{op}({', '.join(map(part, [*node.args, *bounds]))})", _TIGHT
