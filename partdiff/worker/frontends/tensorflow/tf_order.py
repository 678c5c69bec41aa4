"""Orders a graph's outputs by what they compute, so that names and file order do not matter."""

from __future__ import annotations

import hashlib
from typing import Any, Dict, List, Tuple

from partdiff.worker.frontends.dataflow import needed
from partdiff.worker.frontends.tensorflow.tf_graphs import Nodes, data_inputs, split, steps


def by_structure(nodes: Nodes, outputs: List[str], path: str) -> List[str]:
    """The shallowest output first; then by operators and attributes; last by weights."""
    if len(outputs) < 2:
        return outputs
    every = steps(nodes)
    keys: Dict[str, Tuple[int, str, bytes, bytes]] = {}
    for index in needed(path, every, [split(output)[0] for output in outputs], ()):
        node = nodes[every[index].name]
        operands = [split(tensor) for tensor in data_inputs(node)] if every[index].reads else []
        before = [keys[name] for name, _ in operands]
        if node.op == "Identity" and operands and not operands[0][1]:
            keys[node.name] = before[0]
            continue
        form, content = _describe(node)
        keys[node.name] = (
            1 + max((key[0] for key in before), default=0),
            node.op,
            _digest([form, repr([p for _, p in operands]).encode(), *(key[2] for key in before)]),
            _digest([content, *(key[3] for key in before)]),
        )
    return sorted(outputs, key=lambda output: (keys[split(output)[0]], split(output)[1]))


def _describe(node: Any) -> Tuple[bytes, bytes]:
    """Only attributes that every spelling of a graph writes alike."""
    if node.op == "Const":
        tensor = node.attr["value"].tensor
        return repr(
            [dim.size for dim in tensor.tensor_shape.dim]
        ).encode(), tensor.SerializeToString()
    values = [
        node.attr[key].SerializeToString()
        for key in ("strides", "ksize", "padding")
        if key in node.attr
    ]
    rest = [
        node.attr[key].SerializeToString(deterministic=True)
        for key in sorted(node.attr)
        if not key.startswith("_")
    ]
    return b"".join([node.op.encode(), *values]), b"".join(rest)


def _digest(parts: List[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
