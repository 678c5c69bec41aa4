"""Small tools for ONNX's protobuf messages, which TVM's importers take. They need only onnx."""

from __future__ import annotations

from collections import Counter
from typing import Any, Dict, Iterable, Iterator, List, Optional, Set

import onnx

from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.frontends.names import as_text
from partdiff.worker.frontends.source import Shape

STANDARD = ("", "ai.onnx")
SMALL = 1024
"""Tensors that hold shapes, axes or scales have no more elements than this."""


def opset_of(model: Any) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in STANDARD), 1)


def branches(node: Any) -> List[Any]:
    return [a.g for a in node.attribute if a.type == onnx.AttributeProto.GRAPH]


def graphs(graph: Any) -> Iterator[Any]:
    """A graph or a function, and every graph within it."""
    yield graph
    for node in graph.node:
        for branch in branches(node):
            yield from graphs(branch)


def nodes_within(node: Any) -> List[Any]:
    inner = (graph for branch in branches(node) for graph in graphs(branch))
    return [node, *(nested for graph in inner for nested in graph.node)]


def reads(node: Any) -> List[str]:
    """A node's inputs, and the outer tensors that its branches use."""
    names = [name for name in node.input if name]
    for branch in branches(node):
        own: Set[str] = {value.name for value in (*branch.input, *branch.initializer)}
        own.update(name for inner in branch.node for name in inner.output)
        used = [name for inner in branch.node for name in reads(inner)]
        names += [name for name in (*used, *(o.name for o in branch.output)) if name not in own]
    return names


def operator(node: Any) -> str:
    op = as_text(node.op_type)
    return op if node.domain in STANDARD else f"{node.domain}.{op}"


def labels(graph: Any) -> List[str]:
    """A node that has no name, or shares it, goes by its first result."""
    uses = Counter(node.name for node in graph.node)
    return [
        node.name if node.name and uses[node.name] == 1 else next(filter(None, node.output), "")
        for node in graph.node
    ]


def step_of(node: Any, name: str) -> DataflowNode:
    return DataflowNode(name, operator(node), reads(node), list(filter(None, node.output)))


def tensor_names(outermost: Any) -> Set[str]:
    names: Set[str] = set()
    for graph in graphs(outermost):
        names.update(value.name for value in (*graph.input, *graph.initializer))
        names.update(name for node in graph.node for name in node.output)
    return names


def replace_nodes(graph: Any, nodes: List[Any]) -> None:
    old = len(graph.node)
    graph.node.extend(nodes)
    del graph.node[:old]


def shape_of(kind: Any) -> Optional[Shape]:
    """The shape in a TypeProto."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    return [dim.dim_value if dim.dim_value > 0 else None for dim in kind.tensor_type.shape.dim]


def infer_types(model: Any, known: Iterable[onnx.ValueInfoProto] = ()) -> Dict[str, Any]:
    """Each tensor's TypeProto by ONNX's own rules, worked out on a copy without the weights."""
    light = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    graph = light.graph
    graph.input.extend(model.graph.input)
    graph.value_info.extend(known)

    def is_large(name: str, tensor: Any) -> bool:
        elements = 1
        for size in tensor.dims:
            elements *= size
        if elements <= SMALL:
            return False
        graph.input.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        return True

    for tensor in model.graph.initializer:
        if not is_large(tensor.name, tensor):
            graph.initializer.append(tensor)
            graph.value_info.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    for node in model.graph.node:
        constant = node.op_type == "Constant" and node.attribute
        if not (constant and is_large(node.output[0], node.attribute[0].t)):
            graph.node.append(node)
    imported = {entry.domain for entry in light.opset_import}
    for domain in sorted({node.domain for node in graph.node} - imported - set(STANDARD)):
        light.opset_import.add(domain=domain, version=1)
    try:
        graph = onnx.shape_inference.infer_shapes(light, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        graph = light.graph  # the importer will say what is wrong, in its own terms
    return {
        value.name: value.type
        for inner in graphs(graph)
        for value in (*inner.output, *inner.value_info, *inner.input)
    }
