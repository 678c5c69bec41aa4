"""Finds the node of the user's file that each placed node comes from."""

from __future__ import annotations

import re
from typing import Dict, List, Optional

from partdiff.snapshot import INPUT, Node, ops
from partdiff.worker.engines.onnxruntime.reader import Reading

_WITH_SUFFIX = re.compile(r"(.*)(?:_token_\d+|/[^/]*)", re.DOTALL)
"""Optimisers name a node after the one that it replaces, as in `dense/MatMulAddFusion`."""
_HELPERS = (
    *("Transpose", "Reshape", "Squeeze", "Unsqueeze", "Cast", "Identity"),
    *("QuantizeLinear", "DequantizeLinear"),
)
"""What optimisers add by themselves, under names such as `Transpose_token_3`."""


def link(placed: Reading, file: Reading) -> None:
    """Give each placed node its origin's name. One that an optimiser added is left with none."""
    named = {node.label: node for node in file.graph.nodes if node.op != INPUT}
    origins: Dict[int, Optional[Node]] = {}
    for node in placed.graph.nodes:
        if node.op == INPUT:
            origins[node.id] = file.graph.nodes[file.operand(node.label).node or 0]
        else:
            origins[node.id] = _by_name(node, named)
    found = {origin.id for origin in origins.values() if origin}
    readers = placed.graph.consumers()
    for node in reversed(placed.graph.nodes):
        if origins[node.id] is None:
            origin = _by_result(node, placed, file)
            if origin is None and node.op not in _HELPERS:  # a part of what its reader comes from
                origin = next(filter(None, (origins[each] for each in readers[node.id])), None)
            if origin and ops.is_layer(node) and not ops.is_layer(origin):
                origin = _fused_layer(origin, file, found) or origin
            origins[node.id] = origin
    for node in placed.graph.nodes:
        _inherit(node, origins[node.id])


def missing_layers(placed: Reading, file: Reading) -> List[Node]:
    """The file's layers that are neither placed nor inside a placed node."""
    found = {node.origin for node in placed.graph.nodes}
    return [node for node in file.graph.nodes if ops.is_layer(node) and node.id not in found]


def _by_name(node: Node, named: Dict[str, Node]) -> Optional[Node]:
    name = node.names[0] if node.names else ""
    if name in named and (named[name].op == node.op or node.op not in _HELPERS):
        return named[name]
    while name not in named and (shorter := _WITH_SUFFIX.fullmatch(name)):
        name = shorter[1]
    origin = named.get(name)
    if node.op in _HELPERS and origin and (origin.op != node.op or name == node.op):
        return None
    return origin


def _by_result(node: Node, placed: Reading, file: Reading) -> Optional[Node]:
    """A tensor that is left as it was keeps its name."""
    for name in placed.protos[node.id].output:
        writer = file.tensors[name].node if name in file.tensors else None
        if writer is not None and (
            node.op not in _HELPERS or file.graph.nodes[writer].op == node.op
        ):
            return file.graph.nodes[writer]
    return None


def _fused_layer(last: Node, file: Reading, found: set[int]) -> Optional[Node]:
    """The layer above a node, if it and all between them have gone into one."""
    pending = list(last.producers)
    for number in pending:
        node = file.graph.nodes[number]
        if number not in found and ops.is_layer(node):
            return node
        if number not in found:
            pending += [each for each in node.producers if each not in pending]
    return None


def _inherit(node: Node, origin: Optional[Node]) -> None:
    if origin is None:
        node.names, node.source_op = [], ""
        return
    node.origin, node.names, node.source_op = origin.id, origin.names, origin.source_op
    node.fingerprint = origin.fingerprint if ops.is_layer(node) else []
