"""Reads an ONNX file into a ModelProto that is named, cut and self-contained."""

from __future__ import annotations

import copy
from collections import Counter
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Tuple

import onnx
from google.protobuf.message import DecodeError

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends import ceilings, input_shapes
from partdiff.worker.frontends.dataflow import DataflowNode, keep, needed
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.onnx.onnx_cleaning import clean
from partdiff.worker.frontends.onnx.onnx_functions import inline_functions
from partdiff.worker.frontends.onnx.onnx_graphs import graphs, infer_types, shape_of, step_of
from partdiff.worker.frontends.onnx.onnx_weights import load_weights
from partdiff.worker.frontends.onnx.workarounds.structure import straighten
from partdiff.worker.frontends.source import Shape, Source, agree
from partdiff.worker.process.journal import Journal


def read_onnx(request: ModelRequest, journal: Journal, engine: str = "relay") -> Source:
    """For an importer: sorted, and shaped. Each node has a name of its own."""
    journal.version("onnx", onnx.__version__)
    model = _parse(request.path)
    clean(model)
    graph = model.graph
    cuts = request.outputs or set(request.shapes).difference(value.name for value in graph.input)
    for fault in straighten(model, engine, request.path, whole=bool(graph.output and not cuts)):
        journal.importer_fault(fault)
    ops = _name_nodes(graph)
    weights = {tensor.name for tensor in graph.initializer}
    keep(graph.input, lambda value: value.name not in weights)
    model.ir_version = max(model.ir_version, 4)  # before that, weights had to be inputs

    given, outputs = _ends(graph, request)
    recorded = {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)}
    _cut(model, request.path, given, outputs, recorded)
    load_weights(model, request.path, journal)

    declared = {value.name: _declared(value, request.path) for value in graph.input}
    names = {v.name: [dim.dim_param for dim in v.type.tensor_type.shape.dim] for v in graph.input}
    inputs = input_shapes.settle(declared, given, request, journal, names)
    for value in graph.input:
        sizes = ["batch" if size is None else size for size in inputs[value.name]]
        kind = onnx.helper.make_tensor_type_proto(value.type.tensor_type.elem_type, sizes)
        value.type.CopyFrom(kind)
    stale = input_shapes.resized(declared, given)
    shapes = _record_types(model, outputs, {} if stale else recorded)
    by_node = {n.name: shapes[n.output[0]] for n in graph.node if n.output[0] in shapes}
    return Source(model, inputs, outputs, ops, by_node, [shapes.get(name) for name in outputs])


def read_as_written(request: ModelRequest, journal: Journal) -> onnx.ModelProto:
    """For a runtime. Each node has a name of its own, and only what was asked for is changed."""
    journal.version("onnx", onnx.__version__)
    model = _parse(request.path)
    clean(model)
    inline_functions(model, request.path)
    graph = model.graph
    _name_nodes(graph)
    given, outputs = _ends(graph, request)
    if request.outputs or given.keys() - {value.name for value in graph.input}:
        recorded = {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)}
        _cut(model, request.path, given, outputs, recorded)
        del graph.output[:], graph.value_info[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    load_weights(model, request.path, journal)

    sized = [value for value in graph.input if value.name in given]
    declared = {value.name: _declared(value, request.path) for value in sized}
    input_shapes.settle(declared, given, request, journal)
    for value in sized:
        if not (request.leaves_sizes_open and None in (declared[value.name] or ())):
            element = value.type.tensor_type.elem_type
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, given[value.name]))
    if not all(agree(shape or [], given[name]) for name, shape in declared.items()):
        del graph.value_info[:]
        for value in (each for each in graph.output if each.type.HasField("tensor_type")):
            value.type.tensor_type.ClearField("shape")
    return model


def _ends(graph: Any, request: ModelRequest) -> Tuple[Dict[str, Shape], List[str]]:
    """The tensors that the user gave shapes for, and the outputs."""
    tensors = [value.name for value in graph.input] + [o for n in graph.node for o in n.output if o]
    tables = [dict(zip(tensors, tensors)), {n.name: n.output[0] for n in graph.node if n.output}]
    given = input_shapes.given_shapes(request, tables)
    outputs = input_shapes.chosen_outputs(request, tables) or [o.name for o in graph.output]
    if not outputs:
        raise PartdiffError(f"{request.path}: this model has no outputs. Pass --output-node NAME.")
    return given, outputs


def _parse(path: str) -> Any:
    try:
        model = onnx.ModelProto.FromString(Path(path).read_bytes())
    except DecodeError:
        raise ceilings.damaged(
            path, "it does not parse as ONNX, or nests more than 100 levels deep"
        ) from None
    if model.ir_version >= 3 and not model.opset_import:
        raise ceilings.damaged(path, "it names no opset")
    ceilings.require(path, len(model.graph.node), ceilings.NODES, "nodes")
    return model


def _name_nodes(outermost: Any) -> Dict[str, str]:
    nodes = [node for graph in graphs(outermost) for node in graph.node]
    uses = Counter(node.name for node in nodes)
    ops = {node.name: node.op_type for node in nodes if node.name and uses[node.name] == 1}
    for node in [node for node in nodes if node.name not in ops]:
        node.name = unused(next(filter(None, node.output), "unnamed"), ops)
        ops[node.name] = node.op_type
    return ops


def _cut(
    model: Any, path: str, given: Mapping[str, Shape], outputs: List[str], recorded: Dict[str, Any]
) -> None:
    """Keep what leads from the inputs and the `given` tensors to `outputs`, producers first."""
    graph = model.graph
    steps = [step_of(node, node.name) for node in graph.node]
    available = {value.name for value in (*graph.input, *graph.initializer)}
    inner = [name for name in given if name not in available]
    order = needed(path, steps, outputs, available.union(inner))
    if inner:
        _sort(graph, [steps[index] for index in needed(path, steps, outputs + inner, available)])
        types = {**infer_types(model), **recorded}
        for name in inner:
            dtype = types[name].tensor_type.elem_type if name in types else 0
            graph.input.append(
                onnx.helper.make_tensor_value_info(name, dtype or onnx.TensorProto.FLOAT, None)
            )
        for node in graph.node:  # one that is needed for another of its results
            node.output[:] = [f"{name} (cut)" if name in inner else name for name in node.output]
    steps = [steps[index] for index in order]
    _sort(graph, steps)
    used = {name for step in steps for name in step.reads}.union(outputs)
    keep(graph.input, lambda value: value.name in used)
    keep(graph.initializer, lambda tensor: tensor.name in used)


def _sort(graph: Any, steps: List[DataflowNode]) -> None:
    position = {step.name: index for index, step in enumerate(steps)}
    keep(graph.node, lambda node: node.name in position)
    graph.node.sort(key=lambda node: position[node.name])


def _declared(value: Any, path: str) -> Optional[Shape]:
    if not value.type.HasField("tensor_type"):
        raise PartdiffError(
            f"{path}: input '{value.name}' is not a tensor. "
            "Start the graph at a tensor with --shape NAME=D0,D1,..."
        )
    return shape_of(value.type)


def _record_types(model: Any, outputs: List[str], recorded: Dict[str, Any]) -> Dict[str, Shape]:
    """Store the inferred types in the graph. Return the shapes, the file's own taking priority."""
    graph, types = model.graph, infer_types(model)
    shapes = {}
    for name in {*types, *recorded}:
        inferred, written = shape_of(types.get(name)), shape_of(recorded.get(name))
        if inferred and written and len(inferred) == len(written):
            written = [own or other for own, other in zip(written, inferred)]
        shape = written or inferred  # exporters write rank 0 for "unknown"
        if shape is not None:
            shapes[name] = shape
    for name, kind in recorded.items():  # all that is known of what ONNX has no rule for
        inferred = shape_of(types.get(name))
        if inferred is None or (None in inferred and shape_of(kind) == shapes[name]):
            types[name] = copy.deepcopy(kind if shape_of(kind) else types.get(name, kind))
    types = {name: kind for name, kind in types.items() if not _holds_maps(kind)}
    inner = [name for node in graph.node for name in node.output if name not in outputs]
    described = [onnx.ValueInfoProto(name=name, type=types.get(name)) for name in outputs]
    del graph.output[:], graph.value_info[:]
    graph.output.extend(described)
    graph.value_info.extend(onnx.ValueInfoProto(name=n, type=types[n]) for n in inner if n in types)
    return shapes


def _holds_maps(kind: onnx.TypeProto) -> bool:
    """As a classifier's ZipMap gives. Neither TVM nor onnx-ir has such a type."""
    if kind.HasField("sequence_type"):
        return _holds_maps(kind.sequence_type.elem_type)
    return kind.HasField("map_type")
