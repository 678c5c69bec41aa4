"""Finds the branches and loops of a GraphDef, in TensorFlow 1's form and in TensorFlow 2's."""

from __future__ import annotations

from typing import Any, Dict, List, Set

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.dataflow import needed
from partdiff.worker.frontends.tensorflow import tf_graphs as tools

WHILES = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = (*WHILES, "Enter")
HEADS = (*WHILES, *BRANCHES, "Exit", "Merge")
"""What a construct is named after."""
_LISTS = [
    *(f"TensorList{what}" for what in ("FromTensor", "Reserve", "Stack", "GetItem", "SetItem")),
    *(f"TensorList{what}" for what in ("Length", "PushBack", "Gather", "ConcatV2")),
    *(f"TensorArray{what}V3" for what in ("", "Scatter", "Gather", "Read", "Write", "Size")),
    *("EmptyTensorList", "TensorArraySplitV3", "TensorArrayConcatV3"),
]
OPS = frozenset([*HEADS, "Enter", "Switch", "NextIteration", "LoopCond", *_LISTS])
_VARIANT = 21


def _pivot(nodes: tools.Nodes, node: Any) -> List[str]:
    """The Switch from which importers take a `tf.cond`'s condition, though its Merge does not."""
    name = f"{node.name.rpartition('/')[0]}/Switch" if node.op == "Merge" else ""
    return [name] if name in nodes and nodes[name].op == "Switch" else []


def prune(graph: Any, outputs: List[str], path: str) -> tools.Nodes:
    """Keep what the outputs need, producers first, without control inputs."""
    nodes = tools.by_name(graph)
    ends = [tools.split(tensor)[0] for tensor in outputs]
    if not set(ends) <= set(nodes):
        raise ceilings.damaged(path, "its signature names a tensor that it lacks")
    needs = {name: tools.producers(node) + _pivot(nodes, node) for name, node in nodes.items()}
    tools.keep_nodes(graph, tools.reach(ends, needs))
    for node in graph.node:
        if any(tensor.startswith("^") for tensor in node.input):
            node.input[:] = tools.data_inputs(node)
    steps = tools.steps(tools.by_name(graph))
    order = needed(path, steps, [step.name for step in steps], ())
    if order != sorted(order):
        position = {steps[index].name: place for place, index in enumerate(order)}
        graph.node.sort(key=lambda node: position[node.name])
    return tools.by_name(graph)


def enclosed(nodes: tools.Nodes) -> Set[str]:
    """Control flow's own nodes and all between them. Producers come first in `nodes`."""
    depth: Dict[str, int] = {}
    inside = set()
    for name, node in nodes.items():
        if node.op == "NextIteration":
            inside.add(name)
            continue
        operands = [nodes[producer] for producer in tools.producers(node)]
        level = max((depth.get(operand.name, 0) for operand in operands), default=0)
        if level or node.op in OPS or tools.dtype_of(node) == _VARIANT:
            inside.add(name)
        of_loop = any(operand.op in ("NextIteration", "LoopCond") for operand in operands)
        opens = node.op == "Enter" or (node.op == "Switch" and not of_loop)
        closes = node.op == "Exit" or (node.op == "Merge" and not of_loop)
        depth[name] = max(level + opens - closes, 0)
    return inside


def constructs(nodes: tools.Nodes) -> List[Set[str]]:
    """Connected pieces of control flow, each with whatever leaves it only to come back."""
    sources = {name: tools.producers(node) for name, node in nodes.items()}
    readers = tools.consumers(nodes)
    inside = enclosed(nodes)
    while True:
        edges = {n: inside.intersection(sources[n] + readers[n]) for n in inside}
        groups: List[Set[str]] = []
        for name in nodes:
            if name in inside and not any(name in group for group in groups):
                groups.append(tools.reach([name], edges))
        between = [tools.reach(group, sources) & tools.reach(group, readers) for group in groups]
        if inside.issuperset(name for group in between for name in group):
            return groups
        inside.update(*between)
