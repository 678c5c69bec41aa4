"""Finds the old side of a replacement in a snapshot's graph, to tell which are worth trying.

A model itself is rewritten by generated code: see `replacement.code`.
"""

from __future__ import annotations

import ast
import functools
import math
import operator
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence

from partdiff.rewrites.replacement.tensors import ModelTensor, content

ARITHMETIC: Dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Eq: lambda a, b: close(a, b),
    ast.NotEq: lambda a, b: not close(a, b),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.In: lambda a, b: a in b,
}
METHODS = ("reshape", "transpose", "astype")
COMMUTATIVE = ("add", "multiply", "maximum", "minimum")
CALLS = ""
"""The key under which a match lists its calls, from the root down."""

Bindings = Dict[str, Any]
"""What each name of a replacement stands for: a tensor, or the value of an attribute."""


def close(a: Any, b: Any) -> bool:
    """A number equals a tensor that holds nothing else."""
    a, b = content(a), content(b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(close, a, b))
    if isinstance(a, list) and a and isinstance(b, (int, float)):
        return all(close(each, b) for each in a)
    if isinstance(a, float) and isinstance(b, (int, float)):
        return math.isclose(a, b, rel_tol=1e-6)
    return bool(a == b)


def dotted(node: Any) -> str:
    """The name in a call's `func`, such as "nn.relu"."""
    if isinstance(node, ast.Name):
        return node.id
    return f"{dotted(node.value)}.{node.attr}"


def subscript(node: Any) -> Any:
    """What stands between the brackets. Python 3.8 wraps that in another node."""
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice


def flat_operands(call: ast.Call) -> List[Any]:
    """A call's operands, with each tuple opened."""
    operands: List[Any] = []
    for each in call.args:
        operands += each.elts if isinstance(each, ast.Tuple) else [each]
    return operands


@functools.lru_cache(maxsize=None)
def _has_names(node: Any) -> bool:
    return any(isinstance(each, ast.Name) and each.id != "inf" for each in ast.walk(node))


class ParsedSide:
    """One side of a replacement, or its condition: `name = part; ...; result`."""

    def __init__(self, text: str) -> None:
        body: Any = ast.parse(text).body
        self.parts = {each.targets[0].id: each.value for each in body[:-1]}
        self.result = body[-1].value

    def find(self, root: ModelTensor, condition: ParsedSide) -> Optional[Bindings]:
        """The first way in which this side fits the tensor and the condition holds."""
        for names in self._match(self.result, root, {CALLS: []}):
            try:
                if condition.evaluate(names):
                    return names
            except (TypeError, ValueError, IndexError, ZeroDivisionError):
                continue  # such as a symbolic size, or a missing axis
        return None

    def _match(self, node: Any, found: Any, names: Bindings) -> Iterator[Bindings]:
        """Each way in which the node fits `found`, which is a tensor or an attribute's value."""
        if isinstance(node, ast.Name) and node.id != "inf":
            yield from self._match_name(node.id, found, names)
        elif isinstance(node, (ast.Call, ast.Subscript)):
            if isinstance(found, ModelTensor):
                yield from self._match_call(node, found, names)
        elif isinstance(node, ast.List) and isinstance(found, list):
            yield from self._match_all(node.elts, found, names)
        elif self._is_literal_for(node, found):
            yield names

    def _match_name(self, name: str, found: Any, names: Bindings) -> Iterator[Bindings]:
        known = names.get(name)
        is_tensor = isinstance(found, ModelTensor)
        has_value = not is_tensor or found.constant
        if is_tensor and isinstance(known, ModelTensor) and known.key == found.key:
            yield names
        elif name in self.parts:
            for more in self._match(self.parts[name], found, names):
                yield {name: found, **more}
        elif name not in names:
            if name.islower() or has_value:  # a capital stands for a constant
                yield {**names, name: found}
        elif has_value and close(known, found):
            yield names

    def _is_literal_for(self, node: Any, found: Any) -> bool:
        if _has_names(node):
            return False
        literal = self.value(node, {})
        is_number_for_tensor = isinstance(found, ModelTensor) and not isinstance(literal, list)
        if is_number_for_tensor and isinstance(literal, float) != ("float" in found.dtype):
            return False  # 1.0 is no integer, and 1 no float
        return close(found, literal)

    def _match_call(self, node: Any, found: ModelTensor, names: Bindings) -> Iterator[Bindings]:
        call: Any = node
        index: Any = ast.Constant(0)
        if isinstance(node, ast.Subscript):
            call, index = node.value, subscript(node)
        if dotted(call.func) != found.op:
            return
        nodes = [index, *(keyword.value for keyword in call.keywords), *flat_operands(call)]
        attrs = [found.attrs.get(keyword.arg) for keyword in call.keywords]
        names = {**names, CALLS: [*names[CALLS], found]}
        yield from self._match_all(nodes, [found.index, *attrs, *found.operands], names)
        if found.op in COMMUTATIVE:
            yield from self._match_all(nodes, [found.index, *attrs, *found.operands[::-1]], names)

    def _match_all(
        self, nodes: Sequence[Any], values: Sequence[Any], names: Bindings
    ) -> Iterator[Bindings]:
        if len(nodes) != len(values):
            return
        if not nodes:
            yield names
            return
        for more in self._match(nodes[0], values[0], names):
            yield from self._match_all(nodes[1:], values[1:], more)

    def evaluate(self, names: Bindings) -> Any:
        """The value of a condition."""
        names = dict(names)
        for name, part in self.parts.items():
            names[name] = self.value(part, names)
        return self.value(self.result, names)

    def value(self, node: Any, names: Bindings) -> Any:
        """The value of an expression that calls no operator."""

        def of(part: Any) -> Any:
            return self.value(part, names)

        def apply(op: Any, *parts: Any) -> Any:
            return ARITHMETIC[type(op)](*(content(of(p)) for p in parts))

        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return math.inf if node.id == "inf" else names[node.id]
        if isinstance(node, ast.List):
            return [content(of(each)) for each in node.elts]
        if isinstance(node, ast.Tuple):
            return tuple(map(of, node.elts))
        if isinstance(node, ast.UnaryOp):
            return apply(node.op, node.operand)
        if isinstance(node, ast.BinOp):
            return apply(node.op, node.left, node.right)
        if isinstance(node, ast.Compare):
            terms = [node.left, *node.comparators]
            return all(map(apply, node.ops, terms, terms[1:]))
        if isinstance(node, ast.BoolOp):
            return all(map(of, node.values))
        if isinstance(node, ast.Attribute):
            return getattr(of(node.value), node.attr)
        return of(node.value)[of(subscript(node))]
