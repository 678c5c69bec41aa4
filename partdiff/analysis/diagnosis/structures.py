"""Recognises attention, LayerNorm and recurrent cells, which users know by those names."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from partdiff.analysis.align import Outline
from partdiff.snapshot import INPUT, Node, ops

ATTENTION, LAYER_NORM, RECURRENT = "attention", "LayerNorm", "a recurrent cell"

_BY_OPERATOR_NAME = {
    ATTENTION: re.compile("attention", re.IGNORECASE),
    LAYER_NORM: re.compile("layer_?norm", re.IGNORECASE),
    RECURRENT: re.compile("lstm|gru|rnn", re.IGNORECASE),
}
_FARTHEST = 12
"""How many operators may lie between two parts of attention."""


def structures(outline: Outline) -> dict[int, str]:
    """For each node that is a part of one, which structure that is."""
    found = {}
    for node in outline.nodes:
        for name, pattern in _BY_OPERATOR_NAME.items():
            if pattern.search(node.source_op) or pattern.search(node.op):
                found[node.id] = name
        if _is_softmax(node):
            found.update(dict.fromkeys(_attention_around(outline, node), ATTENTION))
    return found


def _is_softmax(node: Node) -> bool:
    """Or its exponential, where it is spelled out."""
    return ops.meaning(node) in ("softmax", "exp")


def _attention_around(outline: Outline, softmax: Node) -> set[int]:
    """A softmax between two products of activations, with what splits and joins the heads."""

    def is_product(number: int) -> bool:
        node = outline[number]
        multiplies = ops.family(node) in ("matmul", "einsum")
        return multiplies and len(outline.producers[number]) == 2

    def is_light(node: Node) -> bool:
        return node.op != INPUT and not ops.is_layer(node) and not is_product(node.id)

    def is_move(node: Node) -> bool:
        scales = ops.family(node) in ("multiply", "divide") and len(outline.producers[node.id]) == 1
        cuts = ops.family(node) in ("split", "strided_slice", "quantize")
        return ops.only_moves_data(node) or scales or cuts

    above = _path_to(outline, softmax.id, outline.producers, is_light, is_product)
    below = _path_to(outline, softmax.id, outline.consumers, is_light, is_product)
    if not (above and below):
        return set()
    members = {*above, *below}
    for product in (above[-1], below[-1]):
        members |= _reach(outline, product, outline.producers, is_move)
    return members | _reach(outline, below[-1], outline.consumers, is_move)


def _path_to(
    outline: Outline,
    start: int,
    neighbours: Mapping[int, list[int]],
    passes: Callable[[Node], bool],
    is_end: Callable[[int], bool],
) -> list[int]:
    """The shortest path to an end, through nodes that pass. Empty if none is near."""
    paths, seen = [[start]], {start}
    for path in paths:
        for number in neighbours[path[-1]]:
            if is_end(number):
                return [*path, number]
            if number not in seen and len(path) < _FARTHEST and passes(outline[number]):
                seen.add(number)
                paths.append([*path, number])
    return []


def _reach(
    outline: Outline,
    start: int,
    neighbours: Mapping[int, list[int]],
    passes: Callable[[Node], bool],
) -> set[int]:
    """The nodes that pass, and that such nodes connect to the start."""
    reached: set[int] = set()
    pending = [start]
    while pending:
        for number in neighbours[pending.pop()]:
            if number not in reached and passes(outline[number]):
                reached.add(number)
                pending.append(number)
    return reached
