"""Replaces TensorFlow control flow that TVM cannot import by opaque nodes of the right types."""

from __future__ import annotations

import contextlib
from typing import Any, Dict, Iterator, List, Set, Tuple

from partdiff.errors import PartdiffError
from partdiff.worker.model_files import tf_control_flow as flow
from partdiff.worker.model_files import tf_graphs as tools
from partdiff.worker.model_files.source import Shape, Source
from partdiff.worker.patches import Patch
from partdiff.worker.relay.importers.opaque import stand_in

_OP = "PartdiffStandIn"
_CONVERTERS = Patch(
    "tvm.relay.frontend.tensorflow:_convert_map", "import opaque nodes in a TensorFlow graph"
)


@contextlib.contextmanager
def standing_in(source: Source, path: str) -> Iterator[List[str]]:
    """Edit the graph, and have TVM's importer know the new nodes. Yield their names."""
    graph, nodes = source.model, tools.by_name(source.model)
    type_of = flow.result_types(source)
    made: Dict[str, Tuple[str, List[Tuple[Shape, str]]]] = {}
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
        types = []
        for position, tensor in enumerate(results):
            shape, dtype = type_of(tensor)
            if shape is None:
                raise PartdiffError(
                    f"{path}: TVM cannot import the control flow at '{head.name}', and the rank "
                    f"of its result is unknown. Start the graph after it with --shape {tensor}="
                    "D0,D1,... (that tensor's sizes)."
                )
            types.append((shape, dtype))
            moved[tensor] = tools.join(head.name, position)
        made[head.name] = "loop" if is_loop else "if", types
        data = [t for t in dict.fromkeys(reads) if tools.origin(nodes, t)[0].op != "Const"]
        plans.append((head, data))
    for head, data in plans:
        tools.become(head, _OP, data)
        source.shapes.pop(head.name, None)
    tools.rewire(graph.node, moved)
    source.outputs = [moved.get(tensor, tensor) for tensor in source.outputs]
    tools.keep_nodes(graph, set(nodes).difference(gone).union(made))

    def convert(inputs: List[Any], attrs: Dict[str, Any], *_: Any) -> Any:
        kind, types = made[attrs["_node_name"]]
        return stand_in(kind, inputs, types)

    with _CONVERTERS.applied({**_CONVERTERS.current(), _OP: convert}):
        yield list(made)
