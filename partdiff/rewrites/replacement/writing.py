"""Writes a fragment of a graph as the old side of a replacement."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import Any, Callable, Dict, List, Mapping, Optional, Sequence

from partdiff.rewrites.replacement import on_graph
from partdiff.rewrites.replacement.axes import ELEMENTWISE
from partdiff.rewrites.replacement.on_graph import SnapshotTensor
from partdiff.snapshot import Graph, ops
from partdiff.snapshot.fragments import Fragment

_NEUTRAL = {
    **dict.fromkeys(("add", "bias_add", "subtract"), 0),
    **dict.fromkeys(("multiply", "divide", "power", "prelu"), 1),
}


class NotWritableError(Exception):
    """The language of replacements cannot say this, so there is no step."""


def written(value: Any) -> str:
    """An attribute's value."""
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, float) and math.isnan(value):
        raise NotWritableError
    return json.dumps(value) if isinstance(value, str) else str(value)


def call(op: str, operands: Sequence[str], attrs: Mapping[str, Any]) -> str:
    keywords = [f"{name}={written(value)}" for name, value in attrs.items()]
    return f"{op}({', '.join([*operands, *keywords])})"


def scalar(value: SnapshotTensor) -> Optional[str]:
    if value.array is None or value.size != 1:
        return None
    whole = "float" not in value.dtype
    return str(int(value.array)) if whole else written(float(value.array))


class FragmentTree:
    """A fragment as a tree of values, whose leaves are inputs and constants."""

    def __init__(self, graph: Graph, fragment: Fragment, values: Any) -> None:
        self.graph = graph
        self.root: SnapshotTensor = values[fragment.output.node][fragment.output.index]
        self.inputs = [values[p.node][p.index] for p in fragment.inputs]
        self.calls: List[SnapshotTensor] = []
        self.constants: List[SnapshotTensor] = []
        self.reads: Counter[SnapshotTensor] = Counter()
        self._inside = set(fragment.nodes)
        self._visit(self.root)

    def _visit(self, value: SnapshotTensor) -> None:
        self.reads[value] += 1
        if self.reads[value] > 1 or value in self.inputs:
            return
        if value.constant:
            self.constants.append(value)
            return
        if value.operand.node not in self._inside:
            raise NotWritableError
        for operand in value.operands:
            self._visit(operand)
        self.calls.append(value)

    def output(self, value: SnapshotTensor, text: str) -> str:
        """`text` is the call that computes the value, and perhaps others."""
        node = self.graph.nodes[value.covers[0]]
        several = len(node.outputs) > 1 or value.op == "split"
        return f"{text}[{value.index}]" if several else text

    @property
    def elementwise(self) -> bool:
        return all(ops.bare(each.op) in ELEMENTWISE for each in self.calls)


class OldSideText:
    """A fragment as the text of an old side.

    `literal` gives the text of a constant that is written in place. The others get names.
    """

    def __init__(
        self, part: FragmentTree, literal: Callable[[SnapshotTensor], Optional[str]]
    ) -> None:
        if not part.calls:
            raise NotWritableError
        self.part = part
        self.names: Dict[SnapshotTensor, str] = {}
        self.named: Dict[str, SnapshotTensor] = {}
        for at, value in enumerate(part.inputs):
            self.names.setdefault(value, "xyz"[at] if at < 3 else f"x{at}")
        for value in part.constants:
            at = len(self.named)
            name = "ABCDEFGH"[at] if at < 8 else f"C{at}"
            self.names[value] = literal(value) or name
            if self.names[value] == name:
                self.named[name] = value
        parts: List[str] = []
        for value in part.calls:
            operands = [self.names[each] for each in value.operands]
            text = part.output(value, call(value.op, operands, value.attrs))
            if part.reads[value] > 1:
                parts.append(f"t{len(parts) + 1} = {text}")
                text = f"t{len(parts)}"
            self.names[value] = text
        self.text = "; ".join([*parts, self.names[part.root]])

    def guards(self, any_shape: bool) -> List[str]:
        """Limits a replacement to the types for which it was shown to hold."""
        inputs = [each for each in self.part.inputs if self.part.reads[each]]
        found = [f'{self.names[v]}.dtype == "{v.dtype}"' for v in inputs]
        for value in () if any_shape else (*inputs, *self.named.values()):
            found.append(f"{self.names[value]}.shape == {written(value.shape)}")
        return list(dict.fromkeys(found))


def identity_guards(old: OldSideText) -> List[str]:
    """What the constants of one operator hold, if it changes nothing."""
    if not old.named:
        return []
    (root, *others), names = old.part.calls, list(old.named)
    if not others and ops.family_of(root.op) == "reshape":
        return []  # the result's type tells its shape
    if others or len(names) > 1 or ops.bare(root.op) not in _NEUTRAL:
        raise NotWritableError
    return [f"{names[0]} == {_NEUTRAL[ops.bare(root.op)]}"]


def dropping(graph: Graph, fragment: Fragment) -> str:
    """The argument of a step that removes an identity."""
    part = FragmentTree(graph, fragment, on_graph.values(graph))
    old = OldSideText(part, scalar)
    read = [each for each in part.inputs if part.reads[each]]
    if len(read) != 1:
        raise NotWritableError
    guards = old.guards(part.elementwise) + identity_guards(old)
    return f"{old.text} -> {old.names[read[0]]} if {' and '.join(guards)}"
