"""Small tools for TensorFlow's GraphDef."""

from __future__ import annotations

from typing import Any, Container, Dict, Iterable, List, Mapping, Optional, Set, Tuple

import numpy as np

from partdiff.worker.frontends.dataflow import DataflowNode, keep
from partdiff.worker.frontends.source import Shape

Nodes = Dict[str, Any]
"""NodeDefs by name."""

FLOAT, INT32, INT64, BOOL, RESOURCE = 1, 3, 9, 10, 20
NUMBERS = {
    FLOAT: "float32",
    2: "float64",
    19: "float16",
    INT32: "int32",
    INT64: "int64",
    BOOL: "bool",
}
_PREDICATES = ("Equal", "NotEqual", "Less", "Greater", "Logical", "IsNan", "IsInf", "All", "Any")


def split(tensor: str) -> Tuple[str, int]:
    """The node and the result's position. A control input has position -1."""
    if tensor.startswith("^"):
        return tensor[1:], -1
    node, colon, position = tensor.rpartition(":")
    return (node, int(position)) if colon and position.isdecimal() else (tensor, 0)


def join(node: str, position: int) -> str:
    return f"^{node}" if position < 0 else f"{node}:{position}" if position else node


def data_inputs(node: Any) -> List[str]:
    return [tensor for tensor in node.input if not tensor.startswith("^")]


def producers(node: Any) -> List[str]:
    return [split(tensor)[0] for tensor in data_inputs(node)]


def by_name(graph: Any) -> Nodes:
    return {node.name: node for node in graph.node}


def consumers(nodes: Nodes) -> Dict[str, List[str]]:
    found: Dict[str, List[str]] = {name: [] for name in nodes}
    for name, node in nodes.items():
        for producer in producers(node):
            found[producer].append(name)
    return found


def reach(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> Set[str]:
    seen = set(starts)
    stack = list(seen)
    while stack:
        fresh = set(edges[stack.pop()]) - seen
        seen |= fresh
        stack += fresh
    return seen


def steps(nodes: Nodes) -> List[DataflowNode]:
    """A loop's way back is left out, so that the rest can be sorted."""
    return [
        DataflowNode(name, node.op, [] if node.op == "NextIteration" else producers(node), [name])
        for name, node in nodes.items()
    ]


def rewire(nodes: Iterable[Any], tensors: Mapping[str, str]) -> None:
    for node in nodes:
        if any(tensor in tensors for tensor in node.input):
            node.input[:] = [tensors.get(tensor, tensor) for tensor in node.input]


def keep_nodes(graph: Any, names: Container[str]) -> None:
    keep(graph.node, lambda node: node.name in names)


def become(node: Any, op: str, inputs: Iterable[str] = (), **types: int) -> Any:
    node.input[:] = list(inputs)
    node.op = op
    node.ClearField("attr")
    for key, dtype in types.items():
        node.attr[key].type = dtype
    return node


def become_constant(node: Any, value: Any, dtype: int) -> Any:
    array = np.asarray(value).astype(NUMBERS[dtype])
    tensor = become(node, "Const", dtype=dtype).attr["value"].tensor
    tensor.dtype, tensor.tensor_content = dtype, array.tobytes()
    set_shape(tensor.tensor_shape, list(array.shape))
    return node


def become_identity(node: Any, tensor: str, dtype: int = 0) -> None:
    controls = [name for name in node.input if name.startswith("^")]
    become(node, "Identity", [tensor, *controls], T=dtype or dtype_of(node))


def origin(nodes: Nodes, tensor: str) -> Tuple[Any, int]:
    """The node and result behind any Identity nodes."""
    name, position = split(tensor)
    for _ in nodes:  # bounded, as the graph may still hold a cycle
        if nodes[name].op != "Identity" or not nodes[name].input:
            break
        name, position = split(nodes[name].input[0])
    return nodes[name], position


def dtype_of(node: Any, position: int = 0) -> int:
    """The type of a result, by the names that TensorFlow gives its type attributes."""
    if node.op.startswith(_PREDICATES):
        return BOOL
    for key in ("output_types", "component_types", "Tout", "dtypes", "T"):
        if key in node.attr and position < len(node.attr[key].list.type):
            return node.attr[key].list.type[position]
    for key in ("DstT", "out_type", "output_type", "Tout", "dtype", "Tparams", "T", "Tidx"):
        if key in node.attr and node.attr[key].type:
            second = position == 1 and node.op.startswith(("TopK", "Unique"))
            return INT32 if second else node.attr[key].type
    return INT32 if (node.op, position) == ("DecodeWav", 1) else FLOAT


def shape_of(proto: Any) -> Optional[Shape]:
    if proto.unknown_rank:
        return None
    return [dim.size if dim.size >= 0 else None for dim in proto.dim]


def set_shape(proto: Any, shape: Shape) -> None:
    proto.Clear()
    proto.SetInParent()
    for size in shape:
        proto.dim.add(size=-1 if size is None else size)


def recorded_shape(node: Any, position: int = 0) -> Optional[Shape]:
    shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
    return shape_of(shapes[position]) if position < len(shapes) else None
