"""Replaces calls to ONNX functions by their bodies."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any, Dict, Iterable, List, Mapping, Set, Tuple

import onnx

from partdiff.worker.frontends.dataflow import require_inlinable
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.onnx.onnx_graphs import (
    STANDARD,
    branches,
    graphs,
    labels,
    replace_nodes,
    tensor_names,
)


def inline_functions(model: Any, path: str) -> Dict[str, List[str]]:
    """Return the nodes that called each function."""
    if not model.functions:
        return {}
    functions = {_key(function, function.name): function for function in model.functions}

    def callees(body: Any) -> List[Tuple[str, ...]]:
        return [_key(node, node.op_type) for graph in graphs(body) for node in graph.node]

    require_inlinable(path, callees(model.graph), {k: callees(f) for k, f in functions.items()})
    taken = tensor_names(model.graph)
    calls: Dict[str, List[str]] = {}
    for graph in graphs(model.graph):
        for node, name in zip(graph.node, labels(graph)):
            if _key(node, node.op_type) in functions:
                calls.setdefault(node.op_type, []).append(name)

    def flatten(nodes: Iterable[Any]) -> List[Any]:
        flat = []
        for node in nodes:
            function = functions.get(_key(node, node.op_type))
            if function is not None:
                flat += flatten(instantiate(function, node, taken))
                continue
            for branch in branches(node):
                replace_nodes(branch, flatten(branch.node))
            flat.append(node)
        return flat

    replace_nodes(model.graph, flatten(model.graph.node))
    domains = {entry.domain for entry in model.opset_import}
    for entry in (entry for function in model.functions for entry in function.opset_import):
        if entry.domain not in domains:
            domains.add(entry.domain)
            model.opset_import.append(entry)
    del model.functions[:]
    uses = Counter(node.name for node in model.graph.node)
    for node in model.graph.node:
        if uses[node.name] > 1:  # from two calls of one function
            node.ClearField("name")
    return calls


def definition(
    node: Any, opset: int, types: Mapping[str, Any], taken: Set[str], or_later: bool = False
) -> List[Any]:
    """The nodes by which ONNX defines a standard one. Empty if it has no definition for it.

    With `or_later`, one that was written for a later opset will do. It may not be valid in this.
    """
    if node.domain not in STANDARD or not onnx.defs.has(node.op_type, opset):
        return []
    schema: Any = onnx.defs.get_schema(node.op_type, opset)  # its stubs leave out definitions
    versions = [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]
    first = min(versions, default=0) if or_later else 0
    version = max((each for each in versions if each <= opset), default=first)
    if not version:
        return []
    call = copy.deepcopy(node)
    given = {attribute.name for attribute in node.attribute}
    defaults = (a.default_value for key, a in schema.attributes.items() if key not in given)
    call.attribute.extend(default for default in defaults if default.name)
    if version in schema.function_opset_versions:
        content = schema.get_function_with_opset_version(version)
    else:
        kinds = [types.get(name, onnx.TypeProto()).SerializeToString() for name in call.input]
        content = schema.get_context_dependent_function_with_opset_version(
            version, call.SerializeToString(), kinds
        )
    return instantiate(onnx.FunctionProto.FromString(content), call, taken) if content else []


def instantiate(function: Any, call: Any, taken: Set[str]) -> List[Any]:
    """A copy of the function's nodes that reads and writes the call's tensors."""
    body = onnx.GraphProto(node=function.node)
    names: Dict[str, str] = {"": "", **dict.fromkeys(function.input, "")}
    names.update(zip(function.input, call.input))
    for formal, actual in zip(function.output, call.output):
        if actual and formal in names:
            body.node.append(onnx.helper.make_node("Identity", [formal], [f"{formal} {actual}"]))
            formal = f"{formal} {actual}"
        if actual:
            names[formal] = actual
    arguments = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
    prefix = call.name or next(filter(None, call.output), call.op_type)

    def local(name: str) -> str:
        if name not in names:
            names[name] = unused(f"{prefix}/{name}", taken)
            taken.add(names[name])
        return names[name]

    for graph in list(graphs(body)):
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = local(value.name)
        for node in graph.node:
            node.input[:] = [local(name) for name in node.input]
            node.output[:] = [local(name) for name in node.output]
            _bind(node, arguments)
    return list(body.node)


def _bind(node: Any, arguments: Dict[str, Any]) -> None:
    for index in reversed(range(len(node.attribute))):
        attribute = node.attribute[index]
        name, reference = attribute.name, attribute.ref_attr_name
        if reference in arguments:
            attribute.CopyFrom(arguments[reference])
            attribute.name = name
        elif reference:
            del node.attribute[index]


def _key(owner: Any, name: str) -> Tuple[str, ...]:
    return owner.domain, name, getattr(owner, "overload", "")
