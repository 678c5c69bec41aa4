"""Finds the branches and loops of a GraphDef, in TensorFlow 1's form and in TensorFlow 2's."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from partdiff.worker.model_files import tensorflow_modules
from partdiff.worker.model_files import tf_graphs as tools
from partdiff.worker.model_files.names import unused
from partdiff.worker.model_files.source import Shape, Source

_WHILES = ("While", "StatelessWhile")
_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = (*_WHILES, "Enter")
HEADS = (*_WHILES, *_BRANCHES, "Exit", "Merge")
"""What a construct is named after."""
_LISTS = [
    *(f"TensorList{what}" for what in ("FromTensor", "Reserve", "Stack", "GetItem", "SetItem")),
    *(f"TensorList{what}" for what in ("Length", "PushBack", "Gather", "ConcatV2")),
    *(f"TensorArray{what}V3" for what in ("", "Scatter", "Gather", "Read", "Write", "Size")),
    *("EmptyTensorList", "TensorArraySplitV3", "TensorArrayConcatV3"),
]
OPS = frozenset([*HEADS, "Enter", "Switch", "NextIteration", "LoopCond", *_LISTS])
_VARIANT = 21


def pivot(nodes: tools.Nodes, node: Any) -> List[str]:
    """The Switch from which importers take a `tf.cond`'s condition, though its Merge does not."""
    name = f"{node.name.rpartition('/')[0]}/Switch" if node.op == "Merge" else ""
    return [name] if name in nodes and nodes[name].op == "Switch" else []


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


def result_types(source: Source) -> Callable[[str], Tuple[Optional[Shape], str]]:
    """Each tensor's shape and dtype by TensorFlow's inference. The graph is built, never run."""
    tf = tensorflow_modules.full()
    copy = tf.compat.v1.GraphDef.FromString(source.model.SerializeToString())
    nodes = tools.by_name(copy)
    handle = tools.become(copy.node.add(name=unused("handle", nodes)), "Placeholder")
    handle.attr["dtype"].type = tools.RESOURCE
    for node in nodes.values():  # a frozen variable is no handle any more
        if node.op in (*_WHILES, *_BRANCHES):
            first = int(node.op in _BRANCHES)
            for position, kind in enumerate(node.attr["Tin" if first else "T"].list.type):
                if kind == tools.RESOURCE:
                    node.input[first + position] = handle.name
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(copy, name="")
    batch = next((shape[0] for shape in source.inputs.values() if shape), None)

    def inferred(tensor: str) -> Any:
        name, position = tools.split(tensor)
        return graph.get_operation_by_name(name).outputs[position]

    def type_of(tensor: str) -> Tuple[Optional[Shape], str]:
        name, position = tools.split(tensor)
        start = _start_of(nodes, nodes[name], position)
        known = [inferred(t).shape for t in filter(None, (tensor, start))]
        shapes = [shape.as_list() for shape in known if shape.rank is not None]
        if not position and name in source.shapes:
            shapes.insert(0, source.shapes[name])
        if not shapes:
            return None, ""
        alike = [shape for shape in shapes if len(shape) == len(shapes[0])]
        shape = [next((n for n in sizes if n is not None), None) for sizes in zip(*alike)]
        if nodes[name].op in _BRANCHES and shape[:1] == [None]:
            shape[0] = batch
        return shape, inferred(tensor).dtype.name

    return type_of


def _start_of(nodes: tools.Nodes, node: Any, position: int) -> str:
    """The tensor that a loop's result began as. It fills in sizes that the loop leaves open."""
    if node.op in _WHILES:
        return str(node.input[position])
    if node.op != "Exit":
        return ""
    for _ in nodes:
        if node.op == "Enter" or not node.input:
            break
        node = nodes[tools.producers(node)[0]]
    return str(node.input[0]) if node.input else ""
