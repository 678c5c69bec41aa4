"""Undoes ConvertLayout on a graph. Importers make no `layout_transform`, so each is its work."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from partdiff.rewrites.replacement import axes as moves
from partdiff.rewrites.replacement import layouts, on_graph
from partdiff.snapshot import Graph, Node, Operand, Tensor

Axes = tuple[int, ...]
"""How a tensor of the new graph must be transposed to be the old one. Empty if it need not be."""


def in_original_layout(graph: Graph) -> Graph:
    """Each transform is put off until another undoes it. The operators between change layout."""
    undoing = _Undoing()
    for node, (value, *_) in zip(graph.nodes, on_graph.values(graph), strict=True):
        undoing.add(node, value)
    outputs = [undoing.as_it_was(output) for output in graph.outputs]
    return Graph(undoing.nodes, outputs)


class _Undoing:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._now: dict[tuple[int | None, int], tuple[Operand, Axes]] = {}
        self._restored: dict[tuple[Operand, Axes], Operand] = {}
        self._layouts: dict[int, str] = {}
        """By rank, the layout that the importer gave."""

    def add(self, node: Node, value: Any) -> None:
        results: list[tuple[Operand, Axes]]
        read = [self._find(each) for each in node.inputs]
        if node.copy_of is not None:
            results = [self._now[node.copy_of, at] for at in range(len(node.outputs))]
        elif node.op == "layout_transform" and (axes := moves.transposes(value)):
            self._layouts.setdefault(len(axes), node.attrs["src_layout"])
            source, before = read[0]
            results = [(source, _unless_none(moves.permuted(before, axes) if before else axes))]
        else:
            moved = None
            with contextlib.suppress(LookupError, TypeError, ValueError):  # attributes are missing
                moved = _turned(node, value, read)
            kept = moved or (replace(node, inputs=list(map(self.as_it_was, node.inputs))), ())
            results = self._append(*kept)
        self._now.update(((node.id, at), result) for at, result in enumerate(results))

    def as_it_was(self, old: Operand) -> Operand:
        operand, axes = found = self._find(old)
        if axes and found not in self._restored:
            node = Node(0, "transpose", [operand], [old.type], {"axes": list(axes)})
            if layout := self._layouts.get(len(axes)):
                target = "".join(moves.permuted(layout, axes))
                node.op, node.attrs = (
                    "layout_transform",
                    {"src_layout": layout, "dst_layout": target},
                )
            self._restored[found] = self._append(node, ())[0][0]
        return self._restored[found] if axes else operand

    def _find(self, old: Operand) -> tuple[Operand, Axes]:
        return self._now.get((old.node, old.index), (old, ()))

    def _append(self, node: Node, axes: Axes) -> list[tuple[Operand, Axes]]:
        turns = [axes if len(kind.shape) == len(axes) else () for kind in node.outputs]
        kinds = [_turned_type(kind, turn) for kind, turn in zip(node.outputs, turns, strict=True)]
        number = len(self.nodes)
        self.nodes.append(Node(number, node.op, node.inputs, kinds, node.attrs, node.names))
        return [(Operand(kinds[at], number, at), turn) for at, turn in enumerate(turns)]


def _turned(node: Node, value: Any, read: list[tuple[Operand, Axes]]) -> tuple[Node, Axes] | None:
    """The operator on its operands as they now are, and what that leaves to do for its result."""
    (axes,) = {
        turn for each, turn in read if turn or (each.node is not None and each.type.elements > 1)
    }
    if not axes:
        return None
    inputs = [operand for operand, _ in read]
    attrs: dict[str, Any]
    if node.op == "transpose":
        attrs = {"axes": moves.permuted(axes, moves.transposes(value))}
        return replace(node, inputs=inputs, attrs=attrs), ()
    if node.layout:
        attrs, kernel_axes = layouts.relaid(value, axes)
        attrs.update({"out_layout": ""} if "out_layout" in attrs else {})
        if kernel_axes:
            inputs[1] = replace(
                inputs[1], type=_turned_type(inputs[1].type, moves.inverse(kernel_axes))
            )
        return replace(node, inputs=inputs, attrs=attrs), axes
    attrs, after = moves.turned(value, axes)
    for at, each in enumerate(inputs):
        if each.node is None and each.type.shape and moves.broadcasts(node.op):
            wide = (1,) * (len(axes) - len(each.type.shape)) + each.type.shape
            inputs[at] = replace(each, type=_turned_type(Tensor(wide, each.type.dtype), axes))
    attrs = {
        key: str(each) if each in (math.inf, -math.inf) else each for key, each in attrs.items()
    }
    return replace(node, inputs=inputs, attrs=attrs), _unless_none(after)


def _turned_type(kind: Tensor, axes: Sequence[int]) -> Tensor:
    return (
        Tensor(tuple(moves.permuted(kind.shape, moves.inverse(axes))), kind.dtype) if axes else kind
    )


def _unless_none(axes: Sequence[int]) -> Axes:
    return () if list(axes) == sorted(axes) else tuple(axes)
