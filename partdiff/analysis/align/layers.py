"""Pairs the inputs and the conv, dense and matmul layers of two graphs."""

from __future__ import annotations

import difflib
from collections.abc import Hashable

from partdiff.analysis.align.between import anchors_above
from partdiff.analysis.align.buckets import Pairing, group
from partdiff.analysis.align.outline import Outline
from partdiff.analysis.align.weights import pair_by_weights, same_weights
from partdiff.snapshot import INPUT, Node, ops

_MOST_SEQUENCE_CELLS = 250_000
# Exporters add, drop and fold these, so they say nothing about where a layer stands.
_UNSTABLE = ("add", "multiply", "batch_norm", "pad", "cast", "quantize")


def match_layers(left: Outline, right: Outline) -> tuple[dict[int, int], set[int]]:
    pairing = Pairing(_anchors(left), _anchors(right))
    theirs = group(right.layers, _kernel_size)
    for key, ours in group(left.layers, _kernel_size).items():
        for pair in pair_by_weights(ours, theirs.get(key, [])):
            pairing.add(*pair)
    inputs = [[n for n in outline.nodes if n.op == INPUT] for outline in (left, right)]
    if len(inputs[0]) == len(inputs[1]) == 1:
        pairing.add(inputs[0][0], inputs[1][0])
    for detailed in (True, False):
        if pairing.left and pairing.right:
            _by_structure(pairing, left, right, detailed)
    _by_sequence(pairing)
    _by_position(pairing, left, right)
    same = {a for a, b in pairing.pairs.items() if same_weights(left[a], right[b])}
    return pairing.pairs, same


def signature(node: Node) -> Hashable:
    """What every layout and spelling of one layer has in common."""
    kind = "deconv" if ops.family(node) == "deconv" else node.op == INPUT
    return kind, node.type.elements, ops.macs(node)


def _kernel_size(layer: Node) -> int:
    return layer.inputs[1].type.elements if len(layer.inputs) > 1 else 0


def _anchors(outline: Outline) -> list[Node]:
    return [node for node in outline.nodes if node.op == INPUT or ops.is_layer(node)]


def _by_structure(pairing: Pairing, left: Outline, right: Outline, detailed: bool) -> None:
    """Pair layers that have the same network above and below them, then either of the two."""
    names: dict[Hashable, int] = {}
    ours = _surroundings(left, {a: a for a in pairing.pairs}, names, detailed)
    theirs = _surroundings(right, {b: a for a, b in pairing.pairs.items()}, names, detailed)
    pairing.by_key(lambda node: ours[node.id], lambda node: theirs[node.id])
    if not detailed:
        pairing.by_key(lambda node: ours[node.id][0], lambda node: theirs[node.id][0])
        pairing.by_key(lambda node: ours[node.id][1], lambda node: theirs[node.id][1])


def _surroundings(
    outline: Outline, matched: dict[int, int], names: dict[Hashable, int], detailed: bool
) -> dict[int, tuple[int, int]]:
    def sweep(nodes: list[Node], neighbours: dict[int, list[int]]) -> dict[int, int]:
        seen: dict[int, int] = {}
        for node in nodes:
            around = frozenset(seen[neighbour] for neighbour in neighbours[node.id])
            label: Hashable = None
            if node.id in matched:
                label, around = matched[node.id], frozenset()
            elif node.op == INPUT or ops.is_layer(node):
                label = signature(node)
            elif detailed and not ops.only_moves_data(node) and ops.family(node) not in _UNSTABLE:
                label = ops.family(node)
            if label is None and len(around) == 1:
                seen[node.id] = min(around)
            else:
                seen[node.id] = names.setdefault((label, around), len(names))
        return seen

    above = sweep(outline.nodes, outline.producers)
    below = sweep(outline.nodes[::-1], outline.consumers)
    return {node: (above[node], below[node]) for node in above}


def _by_sequence(pairing: Pairing) -> None:
    """Where layers were added or removed at both ends, keep the order of those that are left."""
    ours, theirs = list(pairing.left.values()), list(pairing.right.values())
    if len(ours) * len(theirs) > _MOST_SEQUENCE_CELLS:
        pairing.by_key(signature, signature, uneven=True)
        return
    matcher = difflib.SequenceMatcher(
        None, list(map(signature, ours)), list(map(signature, theirs)), autojunk=False
    )
    for start, their_start, size in matcher.get_matching_blocks():
        for offset in range(size):
            pairing.add(ours[start + offset], theirs[their_start + offset])


def _by_position(pairing: Pairing, left: Outline, right: Outline) -> None:
    """A layer whose kernel was changed still has its place and the size of its result."""
    ours = anchors_above(left, {a: a for a in pairing.pairs})
    theirs = anchors_above(right, {b: a for a, b in pairing.pairs.items()})
    pairing.by_key(
        lambda node: (ours[node.id], ops.family(node), node.type.elements),
        lambda node: (theirs[node.id], ops.family(node), node.type.elements),
    )
