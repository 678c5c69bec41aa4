"""Reads a replacement, and refuses whatever is not part of its syntax."""

from __future__ import annotations

import ast
import functools
import re
from typing import Any, Iterator, NamedTuple, Set

from partdiff.errors import PartdiffError
from partdiff.rewrites.replacement.matching import ARITHMETIC, METHODS, ParsedSide, subscript

EXAMPLE = "'multiply(x, 1.0) -> x'"
_PROPERTIES = ("shape", "dtype", "ndim", "size", "checksum")


class Replacement(NamedTuple):
    old: str
    new: str
    when: str = ""

    def __str__(self) -> str:
        guard = f" if {self.when}" if self.when else ""
        return f"{self.old} -> {self.new}{guard}"


@functools.lru_cache(maxsize=None)
def side(text: str) -> ParsedSide:
    return ParsedSide(text or "True")


@functools.lru_cache(maxsize=None)
def parse(text: str) -> Replacement:
    # An einsum's equation holds an arrow too.
    masked = re.sub(r"\"[^\"]*\"|'[^']*'", lambda m: "_" * len(m[0]), text)
    split = re.fullmatch(r"(.+?)->(.+?)(?: if (.+))?", masked)
    try:
        if not split or not text.isprintable():
            raise ValueError("it is not one line with an arrow")
        spans = map(split.span, (1, 2, 3))
        made = Replacement(*(text[a:b].strip() for a, b in spans))
        names = _check_old(made.old)
        _check_new(made.new, names, calls=True)
        _check_new(made.when or "True", names, calls=False)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise PartdiffError(
            f"step 'replace' cannot take '{text}': "
            f"{getattr(error, 'msg', error)}. Write replace=OLD -> NEW, "
            f"as in replace={EXAMPLE}."
        ) from None
    return made


def calls(text: str) -> Iterator[Any]:
    """The operators' calls on one side, each once."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call) and not is_method(node):
            yield node


def is_method(call: Any) -> bool:
    return getattr(call.func, "attr", "") in METHODS


def _statements(text: str) -> ParsedSide:
    *parts, result = ast.parse(text).body or [ast.Pass()]
    names = [getattr(part, "targets", ()) for part in parts]
    if not isinstance(result, ast.Expr) or not all(
        list(map(type, each)) == [ast.Name] for each in names
    ):
        raise ValueError("a side is `name = part; ...; result`")
    return side(text)


def _refuse(text: str, node: Any, why: str) -> None:
    raise ValueError(f"`{ast.get_source_segment(text, node)}` {why}")


def _check_call(text: str, call: Any) -> None:
    name = ast.get_source_segment(text, call.func) or ""
    named = all(re.fullmatch(r"[A-Za-z]\w*", each.arg or "") for each in call.keywords)
    if not re.fullmatch(r"[a-z]\w*(\.[a-z]\w*)*", name) or not named:
        _refuse(text, call, "is no call of an operator")


def _check_old(text: str) -> Set[str]:
    """The names that a match gives a value."""
    old, names = _statements(text), {"inf"}

    def check(node: Any, within: Set[str]) -> None:
        if isinstance(node, ast.Name):
            if node.id in within:
                _refuse(text, node, "is part of itself")
            if node.id in old.parts and node.id not in names:
                check(old.parts[node.id], within | {node.id})
            names.add(node.id)
        elif isinstance(node, ast.Subscript) and isinstance(node.value, ast.Call):
            check(node.value, within)
            check(subscript(node), within)
        elif isinstance(node, ast.Call):
            _check_call(text, node)
            for each in node.args:
                for part in each.elts if type(each) is ast.Tuple else [each]:
                    check(part, within)
            for keyword in node.keywords:
                check(keyword.value, within)
        elif isinstance(node, ast.List):
            for each in node.elts:
                check(each, within)
        elif not re.fullmatch(r"-?inf", str(ast.get_source_segment(text, node))):
            negative = isinstance(getattr(node, "op", None), ast.USub)
            literal = node.operand if negative else node
            kinds = (int, float) if negative else (int, float, str, type(None))
            if not isinstance(getattr(literal, "value", ...), kinds):
                _refuse(text, node, "cannot be matched")

    check(old.result, set())
    root = old.parts.get(getattr(old.result, "id", ""), old.result)
    if not isinstance(root, (ast.Call, ast.Subscript)):
        _refuse(text, root, "is no call of an operator")
    return names


def _check_new(text: str, matched: Set[str], calls: bool) -> None:
    new, names = _statements(text), set(matched)
    plain = (ast.Constant, ast.List, ast.Tuple, ast.Subscript, ast.Load)
    sums = (ast.UnaryOp, ast.BinOp, ast.Compare, ast.BoolOp, ast.And)

    def check(node: Any) -> None:
        inner = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            if node.id not in names:
                _refuse(text, node, "is not named on the left")
        elif isinstance(node, ast.Call) and calls:
            inner = [*node.args, *(each.value for each in node.keywords)]
            if is_method(node):
                inner.append(node.func.value)  # type: ignore[attr-defined]
            else:
                _check_call(text, node)
        elif isinstance(node, ast.Attribute):
            if node.attr not in _PROPERTIES:
                _refuse(text, node, f"is none of {', '.join(_PROPERTIES)}")
        elif not (isinstance(node, (*plain, *sums, *ARITHMETIC)) or type(node).__name__ == "Index"):
            raise ValueError(f"`{text}` cannot hold a {type(node).__name__}")
        for each in inner:
            check(each)

    for name, part in new.parts.items():
        check(part)
        names.add(name)
    check(new.result)
