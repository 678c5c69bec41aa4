"""Pairs the inputs and the conv, dense and matmul layers of two graphs."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Mapping, Sequence

from partdiff.analysis.align import labels
from partdiff.analysis.align.between import anchors_above
from partdiff.analysis.align.buckets import Key, Pairing, group
from partdiff.analysis.align.outline import Outline
from partdiff.analysis.align.weights import pair_by_weights, same_weights
from partdiff.snapshot import INPUT, Node, ops, parts

_MOST_SEQUENCE_CELLS = 250_000
# Exporters add, drop and fold these, so they say nothing about where a layer stands.
_UNSTABLE = ("add", "multiply", "batch_norm", "pad", "cast", "quantize")


Keys = Mapping[int, Hashable]


def match_layers(left: Outline, right: Outline, resized: bool) -> tuple[dict[int, int], set[int]]:
    """Once the input is `resized`, two layers of one size are alike only by chance."""
    pairing = Pairing(left.inputs + left.layers, right.inputs + right.layers)
    theirs = group(right.layers, labels.kernel_size)
    for key, ours in group(left.layers, labels.kernel_size).items():
        for pair in pair_by_weights(ours, theirs.get(key, [])):
            pairing.add(*pair)
    if len(left.inputs) == len(right.inputs) == 1:
        pairing.add(left.inputs[0], right.inputs[0])
    if any(parts.shared_name(layer.names) for layer in (*left.layers, *right.layers)):
        _pair_split_layers(pairing, left, right)
    signatures: list[Key] = [labels.form] if resized else [_both, labels.size, labels.form]
    detailed, coarse = ([_label(each, flag) for each in signatures] for flag in (True, False))
    # The weights of a dense layer follow the size of the input, so only its place is left.
    skeleton = [_label(ops.family, True)] if resized else []
    for label in (*detailed, *coarse, *skeleton):
        _by_structure(pairing, left, right, label, either=False)
    for label in coarse:
        _by_structure(pairing, left, right, label, either=True)
    for signature in signatures:
        _by_sequence(pairing, signature)
    _by_position(pairing, left, right, resized)
    _moved_by_channels(pairing, left, right)
    same = {a for a, b in pairing.pairs.items() if same_weights(left[a], right[b])}
    return pairing.pairs, same


def _pair_split_layers(pairing: Pairing, left: Outline, right: Outline) -> None:
    """A rewrite changes weights and form. A layer keeps its name, place and mostly its size."""

    def source(node: Node) -> str:
        return parts.source_name(node.label)

    free = [*pairing.left.values(), *pairing.right.values()]
    split = {source(node) for node in free if parts.shared_name(node.names)}
    theirs = group(pairing.right.values(), source)
    for name, ours in group(pairing.left.values(), source).items():
        if name and name in split and len(ours) == len(theirs.get(name, ())) == 1:
            pairing.add(ours[0], theirs[name][0])
    # A baseline has no names.
    for signature in (lambda node: node.type.elements, lambda node: node.op == INPUT):
        _by_structure(pairing, left, right, _label(signature, True), either=False)
    _by_structure(pairing, left, right, _label(lambda node: node.type.elements, False), either=True)


def _both(node: Node) -> Hashable:
    return labels.size(node), labels.form(node)


def _label(signature: Key, detailed: bool) -> labels.Label:
    def label(outline: Outline, node: Node) -> Hashable:
        if node.op == INPUT or ops.is_layer(node):
            return (signature(node),)
        telling = detailed and not ops.only_moves_data(node) and ops.family(node) not in _UNSTABLE
        return ops.family(node) if telling else None

    return label


def _by_structure(
    pairing: Pairing, left: Outline, right: Outline, label: labels.Label, either: bool
) -> None:
    """Pair layers that have the same network above and below them, then `either` of the two."""
    if not (pairing.left and pairing.right):
        return
    ours, theirs = _surroundings(pairing, left, right, label)
    for part in (slice(2), slice(1), slice(1, 2)) if either else (slice(2),):
        keys = [{n: around[part] for n, around in side.items()} for side in (ours, theirs)]
        if pairing.unique(*map(_key, keys)):
            _among_twins(pairing, left, right, keys)


def _among_twins(pairing: Pairing, left: Outline, right: Outline, keys: Sequence[Keys]) -> None:
    """Those that are written and placed alike go together, so that their order is no matter."""
    placed = _surroundings(pairing, left, right, labels.as_placed)
    for part in (slice(2), slice(1), slice(0)):
        finer = [
            {n: (key, around[n][part]) for n, key in side.items()}
            for side, around in zip(keys, placed, strict=True)
        ]
        pairing.by_key(*map(_key, finer))


def _surroundings(
    pairing: Pairing, left: Outline, right: Outline, label: labels.Label
) -> list[dict[int, tuple[int, int]]]:
    names: dict[Hashable, int] = {}
    return [
        labels.surroundings(left, {a: a for a in pairing.pairs}, label, names),
        labels.surroundings(right, {b: a for a, b in pairing.pairs.items()}, label, names),
    ]


def _key(keys: Keys) -> Key:
    return lambda node: keys[node.id]


def _by_sequence(pairing: Pairing, signature: Key) -> None:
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


def _by_position(pairing: Pairing, left: Outline, right: Outline, resized: bool) -> None:
    """A layer whose kernel was changed still has its place and the size of its result."""

    def result(node: Node) -> Hashable:
        shape = node.type.shape
        width = shape[ops.channel_axis(node, len(shape))] if shape else None
        return ops.family(node), width if resized else node.type.elements

    ours = anchors_above(left, {a: a for a in pairing.pairs})
    theirs = anchors_above(right, {b: a for a, b in pairing.pairs.items()})
    pairing.by_key(
        lambda node: (ours[node.id], result(node)), lambda node: (theirs[node.id], result(node))
    )


def _moved_by_channels(pairing: Pairing, left: Outline, right: Outline) -> None:
    """A kernel that grew past a backend's limit may change every size, and moves to the host.

    The layer still has its place, and the channel counts of its data and its result.
    """

    def channels(node: Node) -> Hashable:
        shapes = [operand.type.shape for operand in node.inputs[:1]] + [node.type.shape]
        return node.op, *(shape[ops.channel_axis(node, len(shape))] for shape in shapes if shape)

    if not (pairing.left and pairing.right):
        return
    ours = anchors_above(left, {a: a for a in pairing.pairs})
    theirs = anchors_above(right, {b: a for a, b in pairing.pairs.items()})
    pairing.by_key(
        lambda node: (ours[node.id], channels(node), node.region is None),
        lambda node: (theirs[node.id], channels(node), node.region is not None),
    )
