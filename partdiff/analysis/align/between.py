"""Pairs the operators that lie between matched layers."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

from partdiff.analysis.align import labels
from partdiff.analysis.align.buckets import Key, Pairing, group
from partdiff.analysis.align.outline import Outline
from partdiff.snapshot import INPUT, Node, ops

NOWHERE = -1


def anchors_above(outline: Outline, anchors: dict[int, int]) -> list[int]:
    """For each node, the greatest number that `anchors` gives to it or to the anchors above it."""
    found = [NOWHERE] * len(outline.graph.nodes)
    for node in outline.nodes:
        above = (found[producer] for producer in outline.producers[node.id])
        found[node.id] = anchors[node.id] if node.id in anchors else max(above, default=NOWHERE)
    return [found[original] for original in outline.original]


def match_between_layers(
    left: Outline,
    right: Outline,
    anchors: dict[int, int],
    left_anchors: list[int],
    right_anchors: list[int],
    resized: bool,
    set_aside: Sequence[set[int]],
) -> dict[int, int]:
    """The `anchors`, and a partner for each other operator that has one after the same anchor.

    `set_aside` has, for the left side and the right, the operators that are to get none.
    """
    pairs = dict(anchors)
    other_sizes = any(left[a].type.elements != right[b].type.elements for a, b in anchors.items())
    # Sizes tell operators apart, unless the inputs or some layers show that they have changed.
    if resized:
        rounds = [False]
    elif other_sizes:
        rounds = [True, False]
    else:
        rounds = [True]
    for sized in rounds:
        names: dict[Hashable, int] = {}
        ours = _keys(left, left_anchors, {a: a for a in anchors}, names, sized)
        theirs = _keys(right, right_anchors, {b: a for a, b in anchors.items()}, names, sized)
        paired, taken = {*pairs, *set_aside[0]}, {*pairs.values(), *set_aside[1]}
        free = group((n for n in _between(left) if n.id not in paired), ours[-1])
        others = group((n for n in _between(right) if n.id not in taken), theirs[-1])
        pairing = Pairing(
            (node for kind in free if kind in others for node in free[kind]),
            (node for kind in others if kind in free for node in others[kind]),
        )
        pairing.unique(ours[-1], theirs[-1])  # most have no twin, and the strict keys are slow
        for uneven in (False, True):
            for left_key, right_key in zip(ours, theirs, strict=True):
                pairing.by_key(left_key, right_key, uneven=uneven)
        pairs.update(pairing.pairs)
    return pairs


def _between(outline: Outline) -> list[Node]:
    return [node for node in outline.nodes if node.op != INPUT and not ops.is_layer(node)]


def _once_for_each_node(key: Key) -> Key:
    known: dict[int, Hashable] = {}
    return lambda node: known.get(node.id) or known.setdefault(node.id, key(node))


def _keys(
    outline: Outline,
    above: list[int],
    anchors: dict[int, int],
    names: dict[Hashable, int],
    sized: bool,
) -> list[Key]:
    """From the strictest key to the loosest."""
    around = functools.cache(lambda: labels.surroundings(outline, anchors, labels.as_placed, names))
    below: dict[int, int] = {}
    for node in reversed(outline.nodes):
        next_ones = [below[c] for c in outline.consumers[node.id] if below[c] != NOWHERE]
        below[node.id] = anchors.get(node.id, min(next_ones, default=NOWHERE))

    @_once_for_each_node
    def kind(node: Node) -> Hashable:
        joins = len(outline.producers[node.id]) > 1
        return above[node.id], ops.family(node), sized and node.type.elements, joins

    def route(node: Node) -> Hashable:
        return kind(node), below[node.id]

    @_once_for_each_node
    def exact(node: Node) -> Hashable:
        scalars = tuple(o.value for o in node.inputs if o.value is not None)
        moved = node.type.shape if sized and ops.only_moves_data(node) else None
        return route(node), ops.meaning(node), scalars, moved

    @_once_for_each_node
    def spelt(node: Node) -> Hashable:
        return route(node), labels.spelling(node), sized and node.type.shape

    def placed(node: Node) -> Hashable:
        return spelt(node), around()[node.id]

    # A bias before a residual sum is not the shift after it, although the two look alike.
    joins_above: dict[int, int] = {}
    for node in outline.nodes:
        producers = [] if node.id in anchors else outline.producers[node.id]
        since_anchor = [joins_above[each] for each in producers if above[each] == above[node.id]]
        joins_above[node.id] = max(since_anchor, default=0) + (len(producers) > 1)

    return [
        lambda node: (placed(node), exact(node)),
        lambda node: (spelt(node), exact(node)),
        lambda node: (spelt(node), exact(node), joins_above[node.id]),
        placed,  # a baseline does not keep the scalars that `exact` asks for
        spelt,
        exact,
        route,
        kind,
    ]
