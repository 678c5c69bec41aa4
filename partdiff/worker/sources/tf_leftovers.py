"""Tells a frozen graph's inference path from what training left in it."""

from __future__ import annotations

import re
from typing import Any, Container, Dict, List, Optional, Set

from partdiff.worker.journal import Journal
from partdiff.worker.sources.dataflow import is_layer
from partdiff.worker.sources.names import listed
from partdiff.worker.sources.tf_graphs import (
    Nodes,
    become,
    become_identity,
    consumers,
    data_inputs,
    dtype_of,
    join,
    origin,
    producers,
    reach,
    rewire,
    shape_of,
    split,
)

_TRAINING = re.compile(
    r"NoOp|Assert|PrintV2|ControlTrigger|L2Loss|InTopK(V2)?|BroadcastGradientArgs|VarIsInitializedOp"
    r"|Save\w*|Restore\w*|MergeV2Checkpoints|Assign\w*|(Resource)?(Sparse)?Apply\w+|\w*Summary\w*"
    r"|\w+Grad(V\d)?|\w+BackpropFilter(V2)?|\w*CrossEntropyWithLogits"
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


def truth(nodes: Nodes, tensor: str) -> Optional[bool]:
    """The value of a condition, if it is a constant."""
    node, _ = origin(nodes, tensor)
    for _ in range(8):
        if node.op not in ("Squeeze", "Switch") or not node.input:
            break
        node, _ = origin(nodes, node.input[0])
    if node.op != "Const" or "value" not in node.attr:
        return None
    value = node.attr["value"].tensor
    return any(value.bool_val) or any(value.int_val) or any(value.tensor_content)


def default_outputs(nodes: Nodes) -> List[str]:
    """The unconsumed nodes that depend on an input and are no part of training.

    A node that only a loss or a summary consumes counts too, if it brings layers of its own.
    """
    readers = consumers(nodes)
    sources = {name: producers(node) for name, node in nodes.items()}
    training = reach((n for n in nodes if _TRAINING.fullmatch(nodes[n].op)), readers)
    live = reach((n for n in nodes if not sources[n] and nodes[n].op != "Const"), readers)
    ends = [
        name
        for name, node in nodes.items()
        if name in live
        and name not in training
        and sources[name]
        and node.op not in ("Switch", "Enter", "NextIteration", "LoopCond")
        and all(reader in training for reader in readers[name])
    ]
    fed = reach((n for n in nodes if nodes[n].op == "Placeholder"), readers)
    ends = [name for name in ends if name in fed] or ends
    ends = [name for name in ends if not _is_pivot(nodes, name)]
    awaited = {tensor[1:] for n in nodes.values() for tensor in n.input if tensor.startswith("^")}
    outputs = [name for name in ends if not readers[name] and name not in awaited]
    # A TensorFlow 1 loop exits with each variable, its counter too.
    outputs = [name for name in outputs if nodes[name].op != "Exit"]
    covered = reach(outputs, sources)
    others = {name: reach([name], sources) - covered for name in ends if name not in covered}
    layered = [name for name in others if any(is_layer(nodes[n].op) for n in others[name])]
    return outputs + layered or list(others)


def _is_pivot(nodes: Nodes, name: str) -> bool:
    """`tf.cond` leaves an unconsumed Identity on each side of its condition."""
    return nodes[name].op == "Identity" and origin(nodes, name)[0].op == "Switch"


def _rank(node: Any) -> Optional[int]:
    shape = shape_of(node.attr["shape"].shape) if "shape" in node.attr else None
    return None if shape is None else len(shape)
