"""Mends that must be made in the ModelProto, before TVM's importer reads a node."""

from __future__ import annotations

from typing import Any, Container, Dict, List, Optional

import numpy as np
import onnx

from partdiff.errors import PartdiffError
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import onnx_functions
from partdiff.worker.model_files.dataflow import keep
from partdiff.worker.model_files.names import listed
from partdiff.worker.model_files.onnx_graphs import STANDARD, graphs, infer_types, opset_of
from partdiff.worker.model_files.onnx_weights import dense

_CONSTANTS = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}
_LISTS = {"ints": onnx.AttributeProto.INTS, "floats": onnx.AttributeProto.FLOATS}
_LAST_TYPE = onnx.TensorProto.BFLOAT16
"""The 8-, 4- and 2-bit types all come after it."""
_EXPANSION_ROUNDS = 4


def definition(node: Any, opset: int, converters: Container[str]) -> Optional[Any]:
    """The schema of an operator that TVM cannot convert and that ONNX defines by others."""
    if node.domain not in STANDARD:
        return None
    attrs = {attribute.name: attribute for attribute in node.attribute}
    misread = (
        node.op_type == "Attention"  # TVM's is the older one of com.microsoft
        or (node.op_type == "SpaceToDepth" and "mode" in attrs and attrs["mode"].s != b"DCR")
        or (node.op_type == "MeanVarianceNormalization" and "epsilon" in attrs)
    )
    if node.op_type in converters and not misread:
        return None
    try:
        schema = onnx.defs.get_schema(node.op_type, opset)
    except (onnx.defs.SchemaError, TypeError):
        return None
    return schema if schema.has_function or schema.has_context_dependent_function else None


def expand(model: Any, converters: Container[str], journal: Journal) -> None:
    opset, expanded = opset_of(model), set()
    for _ in range(_EXPANSION_ROUNDS):
        if not any(definition(n, opset, converters) for g in graphs(model.graph) for n in g.node):
            break
        types, taken = infer_types(model), onnx_functions.tensor_names(model.graph)
        for graph in reversed(list(graphs(model.graph))):
            nodes: List[Any] = []
            for node in graph.node:
                schema = definition(node, opset, converters)
                nodes += _body(node, schema, opset, types, taken) if schema else [node]
                expanded.update([node.op_type] if schema else [])
            onnx_functions.replace_nodes(graph, nodes)
    if expanded:
        journal.caveat(
            f"TVM's importer lacks {listed(expanded)} as this model uses it, "
            "so ONNX's own definition in simpler operators was imported."
        )


def _body(node: Any, schema: Any, opset: int, types: Dict[str, Any], taken: Any) -> List[Any]:
    given = {attribute.name for attribute in node.attribute}
    defaults = (a.default_value for name, a in schema.attributes.items() if name not in given)
    node.attribute.extend(default for default in defaults if default.name)
    if schema.has_function:
        version = max(v for v in schema.function_opset_versions if v <= opset)
        content = schema.get_function_with_opset_version(version)
    else:
        version = max(v for v in schema.context_dependent_function_opset_versions if v <= opset)
        kinds = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
        content = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), kinds
        )
    body = onnx_functions.instantiate(onnx.FunctionProto.FromString(content), node, taken)
    for inner in body:
        inner.name = node.name
    return body


def respell(model: Any) -> None:
    """Write what is optional or has several spellings in the one way that TVM reads."""
    every = list(graphs(model.graph))
    used = {name for graph in every for node in graph.node for name in node.input}
    used.update(value.name for graph in every for value in graph.output)
    for node in (node for graph in every for node in graph.node):
        while node.input and not node.input[-1]:
            del node.input[-1]
        if node.op_type == "Constant" and node.attribute:
            _as_tensor(node.attribute[0])
        if node.op_type in ("MaxPool", "Dropout") and not used.intersection(node.output[1:]) - {""}:
            del node.output[1:]
        keep(node.attribute, _has_value)


def _has_value(attribute: Any) -> bool:
    return all(attribute.type != kind or getattr(attribute, f) for f, kind in _LISTS.items())


def _as_tensor(attribute: Any) -> None:
    if attribute.name == "sparse_value":
        tensor = dense(attribute.sparse_tensor)
    elif attribute.name in _CONSTANTS:
        array = np.array(onnx.helper.get_attribute_value(attribute), _CONSTANTS[attribute.name])
        tensor = onnx.numpy_helper.from_array(array)
    else:
        return
    attribute.CopyFrom(onnx.helper.make_attribute("value", tensor))


def require_forms(model: Any, path: str) -> None:
    """Refuse the element types and the further results that Relay's importer does not have."""
    found: Dict[str, List[str]] = {}
    for graph in graphs(model.graph):
        described = (*graph.input, *graph.value_info, *graph.output)
        typed = [(value.name, value.type.tensor_type.elem_type) for value in described]
        for name, kind in typed + [(t.name, t.data_type) for t in graph.initializer]:
            if kind > _LAST_TYPE:
                known = kind in onnx.TensorProto.DataType.values()
                label = onnx.TensorProto.DataType.Name(kind).lower() if known else kind
                found.setdefault(f"the type {label}", []).append(name)
        for node in graph.node:
            if node.op_type in ("MaxPool", "Dropout") and node.output[1:]:
                found.setdefault(f"the second result of {node.op_type}", []).append(node.name)
            if any(a.name == "channels_last" and a.i for a in node.attribute):
                found.setdefault(f"{node.op_type} with channels_last", []).append(node.name)
    if found:
        lacking = "; ".join(f"{what} (at {listed(found[what])})" for what in sorted(found))
        raise PartdiffError(
            f"{path}: TVM's ONNX importer lacks {lacking}. Export the model without that, "
            "or cut the graph with --shape or --output-node."
        )
