"""Finds a graph's outputs when the user names none."""

from __future__ import annotations

import re
from typing import Dict, List, Set

from partdiff.worker.frontends.dataflow import is_layer
from partdiff.worker.frontends.tensorflow.tf_graphs import (
    Nodes,
    consumers,
    join,
    origin,
    producers,
    reach,
)

_TRAINING = re.compile(
    r"NoOp|Assert|PrintV2|ControlTrigger|L2Loss|InTopK(V2)?|BroadcastGradientArgs|VarIsInitializedOp"
    r"|Save\w*|Restore\w*|MergeV2Checkpoints|Assign\w*|(Resource)?(Sparse)?Apply\w+|\w*Summary\w*"
    r"|\w+Grad(V\d)?|\w+BackpropFilter(V2)?|\w*CrossEntropyWithLogits"
)
_GRADIENT = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_PLUMBING = ("Switch", "Enter", "NextIteration", "LoopCond")


def default_outputs(nodes: Nodes) -> List[str]:
    """The unconsumed nodes that depend on an input and are no part of training.

    A node that only a loss or a summary consumes counts too, if it brings layers of its own.
    """
    readers = consumers(nodes)
    sources = {name: producers(node) for name, node in nodes.items()}
    training = _training(nodes, readers)
    roots = [n for n in nodes if nodes[n].op != "Const" and not sources[n]]
    roots += [n for n in nodes if nodes[n].op == "PlaceholderWithDefault"]
    inputs = [n for n in nodes if nodes[n].op == "Placeholder"]
    ends = [
        name
        for name, node in nodes.items()
        if name not in training
        and sources[name]
        and node.op not in _PLUMBING
        and training.issuperset(readers[name])
        and not _is_pivot(nodes, name)
    ]
    fed, computed = reach(inputs, readers), reach(roots, readers)
    ends = [name for name in ends if name in fed] or [name for name in ends if name in computed]
    awaited = {tensor[1:] for n in nodes.values() for tensor in n.input if tensor.startswith("^")}
    # A TensorFlow 1 loop exits with each of its variables, the counter too.
    outputs = [n for n in ends if not readers[n] and n not in awaited and nodes[n].op != "Exit"]
    covered = reach(outputs, sources)
    others = {name: reach([name], sources) - covered for name in ends if name not in covered}
    outputs += [name for name in others if any(is_layer(nodes[n].op) for n in others[name])]
    return [tensor for name in outputs or others for tensor in _results(nodes, name)]


def _training(nodes: Nodes, readers: Dict[str, List[str]]) -> Set[str]:
    """Losses, gradients, optimisers, savers and summaries, and whatever reads them or labels."""
    marked = [name for name, node in nodes.items() if _TRAINING.fullmatch(node.op)]
    if any("Grad" in nodes[name].op or "Backprop" in nodes[name].op for name in marked):
        marked += filter(_GRADIENT.search, nodes)  # these are ordinary operators otherwise
    training = reach(marked, readers)
    losses = {name for name in marked if "CrossEntropy" in nodes[name].op}
    for name in [name for name in nodes if losses and nodes[name].op == "Placeholder"]:
        after = reach([name], readers)
        if after & losses and not any(is_layer(nodes[n].op) for n in after - training):
            training |= after
    return training


def _is_pivot(nodes: Nodes, name: str) -> bool:
    """`tf.cond` leaves an unconsumed Identity on each side of its condition."""
    return nodes[name].op == "Identity" and origin(nodes, name)[0].op == "Switch"


def _results(nodes: Nodes, name: str) -> List[str]:
    """All results of a call or an IdentityN, and the first of any other node."""
    node = nodes[name]
    key = "T" if node.op == "IdentityN" else "Tout" if "PartitionedCall" in node.op else ""
    count = len(node.attr[key].list.type) if key in node.attr else 1
    return [join(name, position) for position in range(count)]
