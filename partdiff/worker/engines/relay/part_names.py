"""Gives the parts of a split layer their names back, where a backend's passes have dropped them."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import Hashable, List

from partdiff.snapshot import Graph, Node, ops, parts


def restore_part_names(rewritten: Graph, final: Graph) -> None:
    """Passes that fold scales or convert layouts keep the layers' order and amounts of work."""
    before, after = _layers(rewritten), _layers(final)
    matcher = SequenceMatcher(None, list(map(_work, before)), list(map(_work, after)), False)
    for start, new_start, length in matcher.get_matching_blocks():
        for old, new in zip(before[start : start + length], after[new_start:]):
            if parts.shared_name(old.names) and not new.names:
                new.names, new.source_op = old.names, old.source_op


def _layers(graph: Graph) -> List[Node]:
    return [node for node in graph.nodes if ops.is_layer(node) and node.copy_of is None]


def _work(layer: Node) -> Hashable:
    return layer.type.elements, ops.macs(layer)
