"""The types of opaque nodes, and those that replace control flow which TVM cannot import."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Sequence, Set, Tuple

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import work
from partdiff.worker.frontends.faults import countable
from partdiff.worker.frontends.source import Shape, Source
from partdiff.worker.frontends.tensorflow import tf_control_flow as flow
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_types import Types

_OP = "PartdiffStandIn"
_UINT8, _STRING = 4, 7


class ReplacedFlow(NamedTuple):
    """A branch or a loop that one node now stands for."""

    kind: str
    results: List[Tuple[Shape, str]]
    heavy_operators: List[str]


def type_of(tensor: str, types: Types, path: str) -> Tuple[Shape, str]:
    shape, dtype = types.of(tensor)
    if shape is None:
        raise PartdiffError(
            f"{path}: TVM cannot import '{tools.split(tensor)[0]}', and no node can stand in for "
            f"it, as the rank of its result is unknown. Start the graph after it with --shape "
            f"{tensor}=D0,D1,... (that tensor's sizes)."
        )
    return shape, countable(dtype)


def retype_inputs(source: Source, request: ModelRequest) -> None:
    for node in source.model.node:
        if node.op == "Placeholder" and node.attr["dtype"].type == _STRING:
            if not request.stand_in:
                raise PartdiffError(
                    f"{request.path}: the input '{node.name}' is text, for which TVM has no type. "
                    "Start the graph after it with --shape, or pass --stand-in."
                )
            node.attr["dtype"].type = _UINT8


def replace_control_flow(source: Source, types: Types, path: str) -> Dict[str, ReplacedFlow]:
    """Edit the graph. Return what each new node stands for."""
    graph, nodes = source.model, tools.by_name(source.model)
    made = {}
    moved: Dict[str, str] = {}
    plans = []
    gone: Set[str] = set()
    for members in flow.constructs(nodes):
        outside = [t for name, node in nodes.items() if name not in members for t in node.input]
        results = [
            t for t in dict.fromkeys(outside + source.outputs) if tools.split(t)[0] in members
        ]
        gone |= members
        if not results:
            continue
        inner = [node for name, node in nodes.items() if name in members]
        reads = [t for node in inner for t in node.input if tools.split(t)[0] not in members]
        is_loop = any(node.op in flow.LOOPS for node in inner)
        head = next((n for n in reversed(inner) if n.op in flow.HEADS), inner[-1])
        moved.update((tensor, tools.join(head.name, at)) for at, tensor in enumerate(results))
        made[head.name] = ReplacedFlow(
            "loop" if is_loop else "if",
            [type_of(tensor, types, path) for tensor in results],
            _heavy_operators(inner, graph.library),
        )
        data = [t for t in dict.fromkeys(reads) if tools.origin(nodes, t)[0].op != "Const"]
        plans.append((head, data))
    for head, data in plans:
        tools.become(head, _OP, data)
        source.shapes.pop(head.name, None)
    tools.rewire(graph.node, moved)
    source.outputs = [moved.get(tensor, tensor) for tensor in source.outputs]
    tools.keep_nodes(graph, set(nodes).difference(gone).union(made))
    return made


def _heavy_operators(nodes: Sequence[Any], library: Any) -> List[str]:
    """Among these nodes, and in the functions that they call."""
    uncalled = {function.signature.name: function for function in library.function}
    found, pending = [], list(nodes)
    while pending:
        node = pending.pop()
        if node.op not in uncalled and work.has_heavy_name(node.op):
            found.append(node.op)
        callees = [node.op]
        for value in node.attr.values():
            callees += [function.name for function in (value.func, *value.list.func)]
        for name in callees:
            if name in uncalled:
                pending += uncalled.pop(name).node_def
    return found
