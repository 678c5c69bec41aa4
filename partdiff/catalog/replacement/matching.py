"""Finds the old side of a replacement in a snapshot's graph, to tell which are worth trying.

A model itself is rewritten by generated code: see `replacement.code`.
"""

from __future__ import annotations

import ast
import math
import operator
import zlib
from typing import Any, Callable, Dict, Iterator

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


class Value:
    """Output `index` of an operator, an input or a constant of the model."""

    key: Any
    shape: Any
    dtype: str
    constant: bool
    op, index, kernel = "", 0, ""
    operands: Any
    attrs: Any
    array: Any

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    checksum = property(lambda self: checksum(self.array))


def checksum(array: Any) -> int:
    return zlib.crc32(array.tobytes())


def content(found: Any) -> Any:
    if isinstance(found, Value):
        return found.array if found.constant else None
    return found


def number(found: Any) -> Any:
    """A constant as Python has it: a number, or lists of them."""
    array = content(found)
    if not hasattr(array, "tolist"):
        return array
    return array.item() if array.size == 1 else array.tolist()


def close(a: Any, b: Any) -> bool:
    """A number equals a tensor that holds nothing else."""
    a, b = (getattr(x, "tolist", lambda x=x: x)() for x in map(content, (a, b)))
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(close, a, b))
    if isinstance(a, list) and a and isinstance(b, (int, float)):
        return all(close(each, b) for each in a)
    if isinstance(a, float) and isinstance(b, (int, float)):
        return math.isclose(a, b, rel_tol=1e-6)
    return bool(a == b)


def dotted(node: Any) -> str:
    return getattr(node, "id", "") or f"{dotted(node.value)}.{node.attr}"


def subscript(node: Any) -> Any:
    wrapped = type(node.slice).__name__ == "Index"  # by Python 3.8
    return node.slice.value if wrapped else node.slice


class Side:
    """`name = part; ...; result`. It is parsed, and never run as Python."""

    def __init__(self, text: str) -> None:
        body: Any = ast.parse(text).body
        self.parts = {each.targets[0].id: each.value for each in body[:-1]}
        self.result = body[-1].value

    def find(self, root: Value, condition: Any) -> Any:
        """What each name stands for, and under "" the calls; or None."""
        for names in self.match(self.result, root, {"": []}):
            try:
                if condition.evaluate(names):
                    return names
            except (TypeError, ValueError, IndexError, ZeroDivisionError):
                continue  # such as a symbolic size, or a missing axis
        return None

    def match(self, node: Any, found: Any, names: Any) -> Iterator[Any]:
        tensor = isinstance(found, Value)
        if isinstance(node, ast.Name) and node.id != "inf":
            name, known = node.id, names.get(node.id)
            if tensor and isinstance(known, Value) and known.key == found.key:
                yield names
            elif name in self.parts:
                for more in self.match(self.parts[name], found, names):
                    yield {name: found, **more}
            elif name not in names:
                if name.islower() or not tensor or found.constant:
                    yield {**names, name: found}
            elif (not tensor or found.constant) and close(known, found):
                yield names
        elif isinstance(node, (ast.Call, ast.Subscript)):
            yield from self.match_call(node, found, names) if tensor else ()
        elif isinstance(node, ast.List) and isinstance(found, list):
            yield from self.match_all(node.elts, found, names)
        elif all(getattr(n, "id", "inf") == "inf" for n in ast.walk(node)):
            literal = self.value(node, {})
            fits = not tensor or (  # 1.0 is no integer, and 1 no float
                isinstance(literal, float) == ("float" in found.dtype) or isinstance(literal, list)
            )
            if fits and close(found, literal):
                yield names

    def match_call(self, node: Any, found: Value, names: Any) -> Iterator[Any]:
        call = node if isinstance(node, ast.Call) else node.value
        if dotted(call.func) != found.op or (call is node and found.index):
            return
        nodes = [] if call is node else [subscript(node)]
        index = [] if call is node else [found.index]
        nodes += [keyword.value for keyword in call.keywords]
        for each in call.args:
            nodes += each.elts if isinstance(each, ast.Tuple) else [each]
        attrs = [found.attrs.get(keyword.arg) for keyword in call.keywords]
        names = {**names, "": [*names[""], found]}
        for step in (1, -1) if found.op in COMMUTATIVE else (1,):
            values = [*index, *attrs, *found.operands[::step]]
            yield from self.match_all(nodes, values, names)

    def match_all(self, nodes: Any, values: Any, names: Any) -> Iterator[Any]:
        if len(nodes) == len(values) > 0:
            for more in self.match(nodes[0], values[0], names):
                yield from self.match_all(nodes[1:], values[1:], more)
        elif len(nodes) == len(values):
            yield names

    def evaluate(self, names: Any) -> Any:
        """The value of a condition."""
        names = dict(names)
        for name, part in self.parts.items():
            names[name] = self.value(part, names)
        return self.value(self.result, names)

    def value(self, node: Any, names: Any) -> Any:
        def of(part: Any) -> Any:
            return self.value(part, names)

        def apply(op: Any, *parts: Any) -> Any:
            return ARITHMETIC[type(op)](*(content(of(p)) for p in parts))

        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return math.inf if node.id == "inf" else names[node.id]
        if isinstance(node, ast.List):
            return [number(of(each)) for each in node.elts]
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
