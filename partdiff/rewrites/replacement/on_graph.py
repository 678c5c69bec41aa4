"""A snapshot's graph as replacements see it. Only scalars have known values."""

from __future__ import annotations

import math
from typing import Any, Dict, List

from partdiff.rewrites.replacement.tensors import ModelTensor
from partdiff.snapshot import INPUT, Graph, Node, Operand, ops


def op_name(node: Node) -> str:
    """As replacements write it."""
    return ops.without_engine(node.op)


def attributes(node: Node) -> Dict[str, Any]:
    infinite = {"inf": math.inf, "-inf": -math.inf}
    return {
        name: infinite.get(value, value) if isinstance(value, str) else value
        for name, value in node.attrs.items()
    }


class SnapshotTensor(ModelTensor):
    """It starts as a constant. `values` fills in what an operator's result has."""

    def __init__(self, operand: Operand) -> None:
        self.operand, self.index = operand, operand.index
        self.shape, self.dtype = list(operand.type.shape), operand.type.dtype
        self.constant, self.array = True, operand.value
        self.key = object()
        self.operands, self.attrs = [], {}
        self.covers: List[int] = []
        """The nodes that compute it."""
        self.place = (0, 0)
        """A node that reads it, and as which operand."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def values(graph: Graph) -> List[List[SnapshotTensor]]:
    """The outputs of each node."""
    made: List[List[SnapshotTensor]] = []
    for node in graph.nodes:
        operands = [
            SnapshotTensor(each)
            if each.node is None or each.index >= len(made[each.node])
            else made[each.node][each.index]
            for each in node.inputs
        ]
        for position, operand in enumerate(operands):
            operand.place = node.id, position
        made.append([])
        for index, kind in enumerate(node.outputs or [node.type]):
            value = SnapshotTensor(Operand(kind, node.id, index))
            value.op, value.attrs = op_name(node), attributes(node)
            value.operands, value.covers = operands, [node.id]
            value.constant = node.op != INPUT and all(each.constant for each in operands)
            if value.constant and operands:
                value.array = _scalar(node, operands)
            _join_clip(value)
            made[-1].append(value)
    return made


def _scalar(node: Node, operands: List[SnapshotTensor]) -> Any:
    """The number that an operator on constants passes on unchanged, or else None."""
    if ops.only_moves_data(node) or ops.family(node) == "cast":
        return operands[0].array
    guards = ops.meaning(node) == "where" and operands[0].op == "isnan"
    return operands[-1].array if guards else None


def _join_clip(value: SnapshotTensor) -> None:
    """An ONNX importer may lower a Clip to one kernel for each bound."""
    if value.attrs.get("computes") == "clip" and len(value.operands) == 2:
        first, high = value.operands
        if first.attrs.get("computes") == "clip" and len(first.operands) == 2:
            value.op, value.attrs = "clip", {}
            value.operands = [*first.operands, high]
            value.covers += first.covers
