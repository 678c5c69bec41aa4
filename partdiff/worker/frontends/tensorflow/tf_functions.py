"""Replaces calls to TensorFlow functions by their bodies."""

from __future__ import annotations

from typing import Any, Dict, List

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.dataflow import require_inlinable
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.tensorflow.tf_defaults import add_defaults, op_definition
from partdiff.worker.frontends.tensorflow.tf_graphs import (
    Nodes,
    become,
    by_name,
    data_inputs,
    dtype_of,
    join,
    rewire,
    split,
)
from partdiff.worker.frontends.tensorflow.tf_leftovers import truth

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BRANCHES = ("If", "StatelessIf")


def inline_calls(graph: Any, path: str) -> Dict[str, str]:
    """Open each call and each IdentityN. Return the node that now holds each further result.

    A node keeps the name it has in its function, unless that is taken.
    """
    functions = {function.signature.name: function for function in graph.library.function}
    bodies = {name: _callees(function.node_def) for name, function in functions.items()}
    require_inlinable(path, _callees(graph.node), bodies)
    nodes = by_name(graph)
    moved: Dict[str, str] = {}
    for node in _growing(graph.node):
        if _callee(node) in functions:
            function = functions[_callee(node)]
            results = _instantiate(graph, nodes, function, node, path)
            dtypes = [result.type for result in function.signature.output_arg]
        elif node.op == "IdentityN":
            results = data_inputs(node)
            dtypes = [dtype_of(node, position) for position in range(len(results))]
        elif node.op in CALLS:
            raise ceilings.damaged(path, f"it lacks the function that node '{node.name}' calls")
        else:
            continue
        become(node, "NoOp")
        for position, (result, dtype) in enumerate(zip(results, dtypes)):
            identity = node
            if position:
                identity = graph.node.add(name=unused(f"{node.name}/output_{position}", nodes))
                nodes[identity.name], moved[join(node.name, position)] = identity, identity.name
            become(identity, "Identity", [result], T=dtype)
    if moved:
        rewire(graph.node, moved)
    return moved


def take_known_branches(nodes: Nodes) -> bool:
    """Turn each If whose condition is a constant into a call. Say whether there was one."""
    found = False
    for node in nodes.values():
        taken = truth(nodes, node.input[0]) if node.op in BRANCHES and node.input else None
        if taken is not None:
            branch = node.attr["then_branch" if taken else "else_branch"].func.name
            become(node, CALLS[0], data_inputs(node)[1:]).attr["f"].func.name = branch
            found = True
    return found


def _growing(nodes: Any) -> Any:
    index = 0
    while index < len(nodes):
        yield nodes[index]
        index += 1


def _callee(node: Any) -> str:
    return node.attr["f"].func.name if node.op in CALLS and "f" in node.attr else node.op


def _callees(nodes: Any) -> List[str]:
    """An If counts as both of its branches."""
    branches = [node for node in nodes if node.op in BRANCHES]
    named = [value.func.name for node in branches for value in node.attr.values()]
    return [*map(_callee, nodes), *filter(None, named)]


def _instantiate(graph: Any, nodes: Nodes, function: Any, call: Any, path: str) -> List[str]:
    arguments = dict(zip((a.name for a in function.signature.input_arg), data_inputs(call)))
    bound = call.attr["f"].func.attr if call.op in CALLS else call.attr
    copies = {}
    for inner in function.node_def:
        copy = copies[inner.name] = graph.node.add()
        copy.CopyFrom(inner)
        if inner.name in nodes:
            copy.name = unused(f"{call.name}/{inner.name}", nodes)
        nodes[copy.name] = copy
        add_defaults(copy)
        for value in copy.attr.values():
            if value.placeholder and value.placeholder in bound:
                value.CopyFrom(bound[value.placeholder])

    def outer(tensor: str) -> str:
        name, *result = tensor.lstrip("^").split(":")
        if name not in arguments and name not in copies:
            raise ceilings.damaged(path, f"nothing in function '{_callee(call)}' produces '{name}'")
        if tensor.startswith("^"):
            return join(copies[name].name if name in copies else split(arguments[name])[0], -1)
        if name in arguments and len(result) < 2:
            return arguments[name]
        first = _first_position(copies[name], result[0], graph) if result else 0
        return join(copies[name].name, first + (int(result[1]) if result[1:] else 0))

    for copy in copies.values():
        copy.input[:] = [outer(tensor) for tensor in copy.input]
    returned = [function.ret.get(result.name, "") for result in function.signature.output_arg]
    return [outer(tensor) for tensor in returned]


def _first_position(node: Any, result: str, graph: Any) -> int:
    """Where a named result starts among all of a node's results."""
    if node.op in CALLS:
        return 0
    own = (f.signature for f in graph.library.function if f.signature.name == node.op)
    definition = next(own, None) or op_definition(node.op)
    position = 0
    for output in definition.output_arg if definition else ():
        if output.name == result:
            return position
        if output.number_attr:
            position += node.attr[output.number_attr].i
        else:
            listed = output.type_list_attr
            position += len(node.attr[listed].list.type) if listed else 1
    return 0
