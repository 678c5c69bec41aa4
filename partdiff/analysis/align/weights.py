"""Pairs layers whose weight fingerprints agree."""

from __future__ import annotations

import bisect
import math

from partdiff.snapshot import Node

_ROUNDING = 0.0002
_EXACT = 0.002
# Rounding to 8 bits moves a feature by a few hundredths. Unrelated weights differ by about 0.5.
_QUANTISED = 0.06
_FEATURES_FOR_QUANTISED = 12
_MOST_CANDIDATES = 64
# The nearest must be this many times nearer than the next.
_LEAD = 3


def distance(left: Node, right: Node) -> float:
    """Over the channels that are alive on both sides: a batch norm's scale of 0 kills one."""
    ours, theirs = left.fingerprint, right.fingerprint
    if not ours or len(ours) != len(theirs):
        return math.inf
    if 0 in ours[1::2] or 0 in theirs[1::2]:
        # Features come in pairs, and the second of a pair is 0 for a dead channel.
        alive = [i for i in range(len(ours) // 2 * 2) if ours[i | 1] and theirs[i | 1]]
        if not alive:
            return 0.0 if ours == theirs else math.inf
        ours, theirs = [ours[i] for i in alive], [theirs[i] for i in alive]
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
    """For each of our nodes, the one of theirs that is near, and clearly nearer than the rest."""
    ranked = sorted((node for node in theirs if node.fingerprint), key=_mean)
    means = [_mean(node) for node in ranked]
    found = {}
    for node in (node for node in ours if node.fingerprint):
        reach, candidates = _tolerance(node), ranked
        if len(ranked) > _MOST_CANDIDATES:  # near fingerprints have near means
            mean = _mean(node)
            start = bisect.bisect_left(means, mean - _ROUNDING)
            stop = bisect.bisect_right(means, mean + _ROUNDING)
            window = ranked[start:stop] if stop - start < _MOST_CANDIDATES else []
            reach, candidates = _EXACT, _plausible(node, window)
        scored = sorted((distance(node, other), i) for i, other in enumerate(candidates))
        if not scored:
            continue
        nearest, position = scored[0]
        ambiguous = len(scored) > 1 and scored[1][0] <= max(_LEAD * nearest, _EXACT)
        if nearest <= reach and not ambiguous:
            found[node.id] = candidates[position]
    return found


def _plausible(node: Node, others: list[Node]) -> list[Node]:
    """Leaves out those that one feature alone puts too far off to be a match or a close second."""
    first, most = node.fingerprint[0], _LEAD * _EXACT * math.sqrt(len(node.fingerprint))
    return [other for other in others if abs(other.fingerprint[0] - first) <= most]


def _mean(node: Node) -> float:
    return sum(node.fingerprint) / len(node.fingerprint)
