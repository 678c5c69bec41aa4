"""The type of each tensor, as far as it is known before the model runs."""

from __future__ import annotations

import copy
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Dict, List, Mapping, Optional

import onnx
from onnx import helper

from partdiff.worker.engines.onnxruntime.providers import Provider
from partdiff.worker.engines.onnxruntime.record import in_child
from partdiff.worker.frontends.dataflow import needed
from partdiff.worker.frontends.onnx.onnx_graphs import infer_types, replace_nodes, shape_of, step_of

NHWC = "com.ms.internal.nhwc"
"""The domain into which ONNX Runtime puts an operator whose layout it has changed."""
Types = Dict[str, onnx.TypeProto]


def in_order(graph: onnx.GraphProto, path: str = "the model") -> List[onnx.NodeProto]:
    """Depth first from the outputs, and then the nodes that no output needs."""
    steps = [step_of(node, node.name) for node in graph.node]
    stored = {value.name for value in (*graph.input, *graph.initializer)}
    stored.update(sparse.values.name for sparse in graph.sparse_initializer)
    ends = [*(value.name for value in graph.output), *(n for step in steps for n in step.writes)]
    return [graph.node[index] for index in needed(path, steps, ends, stored)]


def of_file(model: onnx.ModelProto, path: Path) -> Types:
    """By ONNX's rules and the file's word. ONNX Runtime is asked about what those leave open."""
    graph = model.graph
    types = of_graph(model, {})
    for value in (*graph.value_info, *graph.output):
        if _worth(value.type) > _worth(types.get(value.name)) and shape_of(value.type):
            types[value.name] = value.type
    is_fixed = all(_worth(value.type) == (True, True, 0) for value in graph.input)
    results = [name for node in graph.node for name in node.output if name]
    enough = (True, True, 0) if is_fixed else (True, True)
    if unknown := [name for name in results if _worth(types.get(name)) < enough]:
        try:
            told = in_child(_asked, path, unknown)
        except BrokenProcessPool:  # the provider's session will show that too
            told = {}
        types.update((n, kind) for n, kind in told.items() if _worth(kind) > _worth(types.get(n)))
    return types


def of_graph(model: onnx.ModelProto, known: Mapping[str, onnx.TypeProto]) -> Types:
    """`known` are the file's types. ONNX Runtime gives a new name to a tensor that it changes."""
    plain = copy.deepcopy(model)
    ordered = in_order(model.graph)
    results = [name for node in ordered for name in node.output]
    seeds = [onnx.ValueInfoProto(name=n, type=known[n]) for n in results if n in known]
    rank = next((len(shape_of(known.get(n.input[0])) or ()) for n in ordered if _is_conv(n)), 4)
    replace_nodes(plain.graph, [new for node in ordered for new in in_standard_layout(node, rank)])
    return infer_types(plain, seeds)


def in_standard_layout(node: onnx.NodeProto, usual_rank: int = 4) -> List[onnx.NodeProto]:
    """The node or, if ONNX Runtime has made it NHWC, the standard one between two transposes."""
    if node.domain != NHWC:
        return [node]
    kernel = next((each.ints for each in node.attribute if each.name == "kernel_shape"), ())
    rank = len(kernel) + 2 if kernel else usual_rank or 4
    data, result = f"{node.output[0]} (NCHW data)", f"{node.output[0]} (NCHW)"
    standard = copy.deepcopy(node)
    standard.domain, standard.input[0], standard.output[0] = "", data, result
    return [
        helper.make_node(
            "Transpose", node.input[:1], [data], perm=[0, rank - 1, *range(1, rank - 1)]
        ),
        standard,
        helper.make_node("Transpose", [result], node.output[:1], perm=[0, *range(2, rank), 1]),
    ]


def _is_conv(node: onnx.NodeProto) -> bool:
    return node.op_type == "Conv"


def _worth(kind: Optional[onnx.TypeProto]) -> tuple[bool, bool, int]:
    """Greater for a type that says more."""
    shape = shape_of(kind)
    return bool(kind and kind.WhichOneof("value")), shape is not None, -(shape or []).count(None)


def _asked(path: Path, names: List[str]) -> Types:
    """A session tells the types of its outputs, which it has worked out with constants folded."""
    model = onnx.ModelProto.FromString(path.read_bytes())
    declared = {value.name for value in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in declared)
    exposed = path.with_name("exposed.onnx")
    exposed.write_bytes(model.SerializeToString())
    host = Provider(optimization="basic", entries={"session.disable_prepacking": "1"})
    try:
        outputs = host.session(str(exposed), host.session_options()).get_outputs()
    except Exception:  # its errors have no common base
        return {}
    types = {}
    for output in (each for each in outputs if each.type.startswith("tensor(")):
        element = onnx.TensorProto.DataType.Value(output.type[len("tensor(") : -1].upper())
        # It gives no shape for a scalar and for an unknown rank alike.
        types[output.name] = helper.make_tensor_type_proto(element, output.shape or None)
    return types
