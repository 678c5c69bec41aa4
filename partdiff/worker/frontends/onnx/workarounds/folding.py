"""Arithmetic on sizes, and branches on it, worked out before TVM sees them."""

from __future__ import annotations

from typing import List, NamedTuple, Optional, Set

import onnx_ir as ir

from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.onnx.onnx_nodes import name_of, subgraphs
from partdiff.worker.frontends.onnx.workarounds.facts import TensorFacts
from partdiff.worker.frontends.onnx.workarounds.site import Operand, constant_node

# Backends look for these, whatever their operands are.
_KEPT = ("Constant", "QuantizeLinear", "DequantizeLinear")


class Folded(NamedTuple):
    nodes: List[ir.Node]
    results: List[Operand]


def folded(node: ir.Node, facts: TensorFacts, taken: Set[str]) -> Optional[Folded]:
    """What replaces this node, if its results or its condition are known."""
    first = facts.value(name_of(node.inputs[0])) if _is(node, "If", "CastLike") else None
    if _is(node, "If"):
        return None if first is None else _branch(node, bool(first.all()), taken)
    if first is not None:
        to = facts.element(name_of(node.inputs[1]))
        if not to:
            return None
        cast = ir.node("Cast", node.inputs[:1], {"to": to})
        return Folded([cast], list(cast.outputs))
    if node.op_type in _KEPT:
        return None
    simpler = Folded([], [])
    for result in node.outputs:
        if not result.name:
            simpler.results.append(None)
            continue
        value = facts.value(result.name)
        if value is None or (value.ndim > 1 and value.dtype.kind == "f"):
            return None
        simpler.nodes.append(constant_node(value))
        simpler.results.append(simpler.nodes[-1].outputs[0])
    return simpler if simpler.nodes else None


def _is(node: ir.Node, *operators: str) -> bool:
    return node.domain == "" and node.op_type in operators


def _branch(node: ir.Node, condition: bool, taken: Set[str]) -> Folded:
    """The nodes of the side that is taken, moved out of it."""
    graph = node.attributes["then_branch" if condition else "else_branch"].as_graph()
    nodes = []
    for weight in list(graph.initializers.values()):
        nodes.append(ir.node("Constant", [], {"value": weight.const_value}))
        nodes[-1].outputs[0].name = weight.name
        weight.replace_all_uses_with(nodes[-1].outputs[0], replace_graph_outputs=True)
    results: List[Operand] = list(graph.outputs)
    graph.outputs.clear()
    nodes += graph
    graph.remove(list(graph))
    prefix = node.name or next(filter(None, map(name_of, node.outputs)), node.op_type)
    for inner in nodes:
        _rename_results(inner, prefix, taken)
    return Folded(nodes, results)


def _rename_results(node: ir.Node, prefix: str, taken: Set[str]) -> None:
    """A name that was private to a branch may be in use in the graph around it."""
    for result in node.outputs:
        if result.name:
            result.name = unused(f"{prefix}/{result.name}", taken)
            taken.add(result.name)
    for graph in subgraphs(node):
        for inner in graph:
            _rename_results(inner, prefix, taken)
