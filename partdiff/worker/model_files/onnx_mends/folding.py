"""Arithmetic on sizes, and branches on it, worked out before TVM sees them."""

from __future__ import annotations

from typing import Any, List, Optional, Set

from onnx import FunctionProto, NodeProto, helper, numpy_helper

from partdiff.worker.model_files.onnx_functions import instantiate
from partdiff.worker.model_files.onnx_graphs import operator, reads
from partdiff.worker.model_files.onnx_mends.facts import Facts

# Backends look for these, whatever their operands are.
_KEPT = ("Constant", "QuantizeLinear", "DequantizeLinear")


def folded(node: Any, facts: Facts, taken: Set[str]) -> Optional[List[Any]]:
    """The nodes that replace this one, if its results or its condition are known."""
    if operator(node) == "If":
        condition = facts.value(node.input[0])
        return None if condition is None else _branch(node, bool(condition.all()), taken)
    if operator(node) == "CastLike" and facts.value(node.input[0]) is not None:
        to = facts.element(node.input[1])
        return [helper.make_node("Cast", node.input[:1], node.output, to=to)] if to else None
    names = list(filter(None, node.output))
    values = [] if node.op_type in _KEPT else [facts.value(name) for name in names]
    if not values or any(v is None or (v.ndim > 1 and v.dtype.kind == "f") for v in values):
        return None
    return [_constant(name, numpy_helper.from_array(v)) for name, v in zip(names, values)]


def _constant(name: str, tensor: Any) -> Any:
    return helper.make_node("Constant", [], [name], value=tensor)


def _branch(node: Any, condition: bool, taken: Set[str]) -> List[Any]:
    """The side that is taken, as if it were a function of the outer tensors."""
    wanted = "then_branch" if condition else "else_branch"
    (graph,) = (attribute.g for attribute in node.attribute if attribute.name == wanted)
    nodes = [*(_constant(tensor.name, tensor) for tensor in graph.initializer), *graph.node]
    own = {name for inner in nodes for name in inner.output}
    outer = [name for name in dict.fromkeys(reads(node)) if name not in own]
    function = FunctionProto(input=outer, output=[value.name for value in graph.output], node=nodes)
    return instantiate(function, NodeProto(name=node.name, input=outer, output=node.output), taken)
