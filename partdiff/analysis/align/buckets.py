"""Pairs nodes that share a key."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from partdiff.snapshot import Node

Key = Callable[[Node], Hashable]
K = TypeVar("K", bound=Hashable)


def group(nodes: Iterable[Node], key: Callable[[Node], K]) -> dict[K, list[Node]]:
    groups: dict[K, list[Node]] = {}
    for node in nodes:
        groups.setdefault(key(node), []).append(node)
    return groups


class Pairing:
    """Pairs of nodes, one from each graph, that are added by ever looser keys."""

    def __init__(self, left: Iterable[Node], right: Iterable[Node]) -> None:
        self.pairs: dict[int, int] = {}
        self.left = {node.id: node for node in left}
        self.right = {node.id: node for node in right}
        """The nodes that are still free."""

    def add(self, left: Node, right: Node) -> None:
        self.pairs[left.id] = right.id
        del self.left[left.id], self.right[right.id]

    def unique(self, left_key: Key, right_key: Key) -> bool:
        """Pair the nodes that are alone with their key. Tells whether that leaves any twins."""
        theirs, twins = group(self.right.values(), right_key), False
        for key, ours in group(self.left.values(), left_key).items():
            partners = theirs.get(key, [])
            if len(ours) == len(partners) == 1:
                self.add(ours[0], partners[0])
            else:
                twins |= len(ours) == len(partners)
        return twins

    def by_key(self, left_key: Key, right_key: Key, *, uneven: bool = False) -> None:
        """Pair in graph order within each key, if both sides have as many or `uneven` is set."""
        theirs = group(self.right.values(), right_key)
        for key, ours in group(self.left.values(), left_key).items():
            partners = theirs.get(key, [])
            if uneven or len(partners) == len(ours):
                for left, right in zip(ours, partners, strict=False):
                    self.add(left, right)
