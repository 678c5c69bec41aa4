"""Workarounds for the file as a whole. They come first, and work on its protobuf message."""

from __future__ import annotations

from typing import Any, List

from partdiff.snapshot import ImporterFault
from partdiff.worker.frontends.dataflow import keep, needed
from partdiff.worker.frontends.onnx.onnx_functions import inline_functions
from partdiff.worker.frontends.onnx.onnx_graphs import (
    graphs,
    labels,
    nodes_within,
    replace_nodes,
    step_of,
)
from partdiff.worker.frontends.onnx.onnx_weights import densify, densify_constant
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS


def straighten(model: Any, engine: str, path: str, *, whole: bool = True) -> List[ImporterFault]:
    """Inline functions and make weights dense. Unless the graph is about to be cut, sort it."""
    calls, sparse = inline_functions(model, path), densify(model, path)
    faults: List[ImporterFault] = []
    for operator in sorted(calls):
        stock = "does not look into a model's own functions"
        faults.append(ImporterFault(calls[operator], operator, "refuses", stock, "inline them"))
    if sparse:
        stock, cure = "overlooks sparse weights", "store them dense"
        faults.append(ImporterFault(sparse, "Constant", "refuses", stock, cure))
    constants = [
        label
        for graph in graphs(model.graph)
        for node, label in zip(graph.node, labels(graph))
        if node.op_type == "Constant" and densify_constant(node, path)
    ]
    if constants:
        stock, cure = "does not read sparse_value", "give the value as a tensor"
        faults.append(ImporterFault(constants, "Constant", "refuses", stock, cure))
    return faults + (_order(model.graph, engine, path) if whole else [])


def _order(graph: Any, engine: str, path: str) -> List[ImporterFault]:
    """TVM converts the nodes as they come, even those that no output needs."""
    nodes = list(graph.node)
    faults: List[ImporterFault] = []
    steps = [step_of(node, name) for node, name in zip(nodes, labels(graph))]
    known = {value.name for value in (*graph.input, *graph.initializer)}
    order = needed(path, steps, [value.name for value in graph.output], known)
    live, lacking = set(order), []
    for index, step in enumerate(steps):
        if not known.issuperset(step.reads) and not faults:
            stock = "needs each node to come after those that it reads"
            faults.append(ImporterFault([step.name], step.op, "refuses", stock, "sort the nodes"))
        known.update(step.writes)
        inner = () if index in live else nodes_within(nodes[index])
        if any(node.op_type not in CONVERTERS[engine] for node in inner):
            lacking.append(step)
    for step in lacking:
        stock = "lacks this operator, although no output needs it"
        faults.append(ImporterFault([step.name], step.op, "refuses", stock, "delete the node"))
    if faults:
        replace_nodes(graph, [nodes[index] for index in order])
        written = {name for index in order for name in steps[index].writes}
        keep(graph.value_info, lambda value: value.name in written)
    return faults
