"""Whether a tensor can hold a negative number, from the operators that lead to it."""

from __future__ import annotations

from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.onnx.workarounds.site import NodeSite

_ALWAYS = ("Abs", "Relu", "Sigmoid", "Softmax", "Exp", "ArgMax", "ArgMin", "NonZero", "Shape")
_INDICES_SECOND = ("TopK", "MaxPool")
_LIKE_THE_FIRST = (
    *("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"),
    *("Tile", "Slice", "Split", "Gather", "GatherElements", "GatherND", "CumSum", "Floor"),
    *("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"),
)
_LIKE_ALL = ("Concat", "Add", "Mul", "Div", "Mod", "Min", "Max", "Sum", "Range", "Where")


def may_be_negative(site: NodeSite, position: int) -> bool:
    """False only if that input of the node is certain to hold none."""
    facts, pending, seen = site.facts, [site.input(position)], set()
    while pending:
        tensor = pending.pop()
        if tensor is None or tensor in seen:
            continue
        seen.add(tensor)
        value, producer = facts.value(name_of(tensor)), tensor.producer()
        op = producer.op_type if producer else ""
        if value is not None:
            if (value < 0).any():
                return True
        elif facts.is_unsigned(name_of(tensor)) or op in (*_ALWAYS, "NonMaxSuppression"):
            continue
        elif producer and op in (*_LIKE_THE_FIRST, *_LIKE_ALL):
            pending += producer.inputs if op in _LIKE_ALL else producer.inputs[:1]
        elif op not in _INDICES_SECOND or tensor.index() != 1:
            return True
    return False
