"""Gives the parts of a split layer their names back, where a backend's passes have dropped them."""

from __future__ import annotations

from typing import Hashable, List

from partdiff.snapshot import Graph, Node, ops, parts


def restore_part_names(rewritten: Graph, final: Graph) -> None:
    """Passes that fold scales or convert layouts keep the layers' order and their amounts of work.

    If they did not, the parts stay nameless, and count as layers of their own.
    """
    before, after = _layers(rewritten), _layers(final)
    if list(map(_work, before)) != list(map(_work, after)):
        return
    for old, new in zip(before, after):
        if parts.shared_name(old.names) and not parts.shared_name(new.names):
            new.names, new.source_op = old.names, old.source_op


def _layers(graph: Graph) -> List[Node]:
    return [node for node in graph.nodes if ops.is_layer(node) and node.copy_of is None]


def _work(layer: Node) -> Hashable:
    return layer.type.elements, ops.macs(layer)
