"""Pairs layers whose weight fingerprints agree."""

from __future__ import annotations

import bisect
import math

from partdiff.snapshot import Node

_EXACT = 0.002
# Rounding to 8 bits moves a feature by a few hundredths. Unrelated weights differ by about 0.5.
_QUANTISED = 0.06
_FEATURES_FOR_QUANTISED = 12
_MOST_CANDIDATES = 200


def distance(left: Node, right: Node) -> float:
    ours, theirs = left.fingerprint, right.fingerprint
    if not ours or len(ours) != len(theirs):
        return math.inf
    return math.dist(ours, theirs) / math.sqrt(len(ours))


def same_weights(left: Node, right: Node) -> bool:
    return distance(left, right) <= _tolerance(left)


def pair_by_weights(left: list[Node], right: list[Node]) -> list[tuple[Node, Node]]:
    """Only pairs in which each is clearly the other's nearest, so look-alikes are left over."""
    forward, backward = _nearest(left, right), _nearest(right, left)
    return [
        (node, forward[node.id])
        for node in left
        if node.id in forward and backward.get(forward[node.id].id) is node
    ]


def _tolerance(node: Node) -> float:
    return _QUANTISED if len(node.fingerprint) >= _FEATURES_FOR_QUANTISED else _EXACT


def _nearest(ours: list[Node], theirs: list[Node]) -> dict[int, Node]:
    ranked = sorted((node for node in theirs if node.fingerprint), key=_mean)
    means = [_mean(node) for node in ranked]
    found = {}
    for node in (node for node in ours if node.fingerprint):
        # Two fingerprints within some distance have means within that distance.
        for reach in dict.fromkeys((_EXACT, _tolerance(node))):
            start = bisect.bisect_left(means, _mean(node) - reach)
            stop = bisect.bisect_right(means, _mean(node) + reach)
            if stop - start > _MOST_CANDIDATES:
                break
            scored = sorted((distance(node, ranked[i]), i) for i in range(start, stop))
            if scored and scored[0][0] <= reach:
                if len(scored) == 1 or scored[1][0] > max(3 * scored[0][0], _EXACT):
                    found[node.id] = ranked[scored[0][1]]
                break
    return found


def _mean(node: Node) -> float:
    return sum(node.fingerprint) / len(node.fingerprint)
