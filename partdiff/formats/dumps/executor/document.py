"""Checks the JSON, and gives each node its own types."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from partdiff.formats.dumps.size_caps import Budget, DumpError, LimitError, check_nodes, is_possible
from partdiff.snapshot import Tensor

T = TypeVar("T")
Entry = tuple[int, int]
"""A node's number, and which of its outputs."""

_DTYPE = re.compile(r"[a-z_]{1,20}\d{0,3}(?:[a-z_]{1,20}\d{0,3}){0,3}")


@dataclass
class ExecutorStep:
    name: str
    function: str
    """Empty for an input or a weight."""
    attrs: dict[str, str]
    inputs: list[Entry]
    outputs: list[Tensor]


@dataclass
class Document:
    steps: list[ExecutorStep]
    heads: list[Entry]


def parse_document(content: str) -> Document:
    try:
        data = json.loads(content)
    except json.JSONDecodeError as error:
        cause = "it is cut short" if error.pos >= len(content.rstrip()) else "it is not valid JSON"
        raise DumpError(f"{cause} at line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise LimitError("it is nested too deeply, or holds an absurdly long number") from None
    nodes = _field(data, "nodes", list)
    check_nodes(len(nodes))
    types = _types(_field(data, "attrs", dict))
    steps, used = [], 0
    for node in nodes:
        step, count = _step(node)
        step.outputs = types[used : used + count]
        used += count
        steps.append(step)
    if used != len(types):
        raise DumpError(f"its nodes have {used} outputs, but it lists {len(types)} shapes")
    document = Document(steps, _entries(data, "heads"))
    if not document.heads:
        raise DumpError("'heads' names no output")
    budget = Budget()
    for entries in (document.heads, *(step.inputs for step in steps)):
        budget.spend(len(entries))
        for node, index in entries:
            if not (0 <= node < len(steps) and 0 <= index < len(steps[node].outputs)):
                raise DumpError(f"it reads output {index} of node {node}, which is not there")
    return document


def _step(node: Any) -> tuple[ExecutorStep, int]:
    name, op = _printable(_field(node, "name", str)), _field(node, "op", str)
    if op == "null":
        return ExecutorStep(name, "", {}, [], []), 1
    if op != "tvm_op":
        raise DumpError(f"node {name[:60]!r} is of kind {op[:60]!r}, not 'tvm_op' or 'null'")
    attrs = {
        _printable(key): _printable(str(value))
        for key, value in _field(node, "attrs", dict).items()
        if isinstance(value, str | int)
    }
    count = attrs.get("num_outputs", "1")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", count) or not attrs.get("func_name"):
        raise DumpError(f"node {name[:60]!r} lacks a valid 'func_name' or 'num_outputs'")
    return ExecutorStep(name, attrs["func_name"], attrs, _entries(node, "inputs"), []), int(count)


def _types(attrs: dict[str, Any]) -> list[Tensor]:
    shapes, dtypes = (_field(attrs, key, list)[-1:] for key in ("shape", "dltype"))
    try:
        pairs = list(zip(shapes[0], dtypes[0], strict=True))
        if all(type(s) is list and is_possible(s) and _DTYPE.fullmatch(d) for s, d in pairs):
            return [Tensor(tuple(shape), dtype) for shape, dtype in pairs]
    except (IndexError, TypeError, ValueError):
        pass
    raise DumpError("'shape' and 'dltype' do not give one valid type for each output")


def _entries(owner: Any, key: str) -> list[Entry]:
    entries = _field(owner, key, list)
    for entry in entries:
        if not isinstance(entry, list) or [type(number) for number in entry[:2]] != [int, int]:
            raise DumpError(f"an item of '{key}' is not [node, output, version]")
    return [(entry[0], entry[1]) for entry in entries]


def _field(owner: Any, key: str, kind: type[T]) -> T:
    value = owner.get(key) if isinstance(owner, dict) else None
    if not isinstance(value, kind):
        raise DumpError(f"'{key}' is missing or is not a {kind.__name__}")
    return value


def _printable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which cannot be written out again."""
    return text.encode(errors="replace").decode()
