"""Takes what training left on a frozen graph's inference path off it."""

from __future__ import annotations

from typing import Any, Container, Dict, List, Optional, Set

import numpy as np

from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.tensorflow.tf_graphs import (
    NUMBERS,
    Nodes,
    become,
    become_identity,
    data_inputs,
    dtype_of,
    join,
    origin,
    rewire,
    shape_of,
    split,
)
from partdiff.worker.process.journal import Journal

GUARDS = (
    "CheckNumerics",
    "CheckNumericsV2",
    "EnsureShape",
    "PreventGradient",
    "Print",
    "Snapshot",
)


def take_defaults(nodes: Nodes, fed: Container[str], journal: Journal) -> None:
    """A PlaceholderWithDefault is a switch such as `keep_prob`, unless nothing else is an input."""
    has_input = any(n.op == "Placeholder" and _rank(n) != 0 for n in nodes.values())
    taken = []
    for name, node in nodes.items():
        if node.op == "PlaceholderWithDefault":
            if name not in fed and node.input and (has_input or _rank(node) == 0):
                become_identity(node, node.input[0])
                taken.append(name)
            else:
                node.op = "Placeholder"
                del node.input[:]
    if taken:
        journal.caveat(f"The default in the file was used for the optional input {listed(taken)}.")


def drop_dead_branches(nodes: Nodes, journal: Journal) -> None:
    """Resolve each Switch whose condition is a constant, as `is_training` is once frozen."""
    dead: Set[str] = set()
    moved = {}
    for name, node in nodes.items():
        taken = truth(nodes, node.input[1]) if node.op == "Switch" and node.input[1:] else None
        if taken is not None:
            dead.add(join(name, int(not taken)))
            moved[join(name, int(taken))] = name
    if not dead:
        return
    readers: Dict[str, List[str]] = {name: [] for name in nodes}
    for name, node in nodes.items():
        for tensor in node.input:
            readers[split(tensor)[0]].append(name)
    gone: Set[str] = set()

    def is_dead(tensor: str) -> bool:
        return tensor in dead or split(tensor)[0] in gone

    stack = [reader for name in moved.values() for reader in readers[name]]
    while stack:
        node = nodes[stack.pop()]
        merging = node.op == "Merge"
        dies = all(map(is_dead, data_inputs(node))) if merging else any(map(is_dead, node.input))
        if dies and node.name not in gone:
            gone.add(node.name)
            stack += readers[node.name]
    for name in gone:
        become(nodes[name], "NoOp")
    for node in nodes.values():
        alive = [tensor for tensor in data_inputs(node) if not is_dead(tensor)]
        if node.op == "Merge" and len(alive) == 1:
            become_identity(node, alive[0])
    for name in set(moved.values()) - gone:
        become(nodes[name], "Identity", nodes[name].input[:1], T=dtype_of(nodes[name]))
    rewire(nodes.values(), moved)
    journal.applied("resolved branches whose condition is a constant")


def drop_guards(nodes: Nodes, journal: Journal) -> Dict[str, str]:
    """Return the operator that each had."""
    guards = [node for node in nodes.values() if node.op in GUARDS and node.input]
    ops = {node.name: node.op for node in guards}
    for node in guards:
        become_identity(node, node.input[0])
    if guards:
        journal.applied("passed over nodes that only check, print or stop gradients")
    return ops


def truth(nodes: Nodes, tensor: str) -> Optional[bool]:
    """The value of a condition, if it is a constant.

    As TensorFlow reads it: a scalar by its value, and any other tensor by having elements.
    """
    node, _ = origin(nodes, tensor)
    is_squeezed = False
    for _ in range(8):
        if node.op not in ("Squeeze", "Switch") or not node.input:
            break
        is_squeezed = is_squeezed or node.op == "Squeeze"
        node, _ = origin(nodes, node.input[0])
    if node.op != "Const" or "value" not in node.attr:
        return None
    value = node.attr["value"].tensor
    sizes = [dim.size for dim in value.tensor_shape.dim]
    if sizes and not (is_squeezed and set(sizes) == {1}):
        return all(sizes)
    if value.dtype not in NUMBERS:
        return None
    if value.tensor_content:
        return bool(np.frombuffer(value.tensor_content, NUMBERS[value.dtype])[0])
    halves = np.array(value.half_val, np.uint16).view(np.float16)
    fields = value.bool_val, value.int_val, value.int64_val, value.float_val, value.double_val
    return any(any(field) for field in (*fields, halves))


def _rank(node: Any) -> Optional[int]:
    shape = shape_of(node.attr["shape"].shape) if "shape" in node.attr else None
    return None if shape is None else len(shape)
