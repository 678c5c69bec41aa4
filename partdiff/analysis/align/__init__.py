"""Matches two graphs operator by operator, using neither names nor the order in a file.

Layers are matched first, by their weights and then by structure. Every other operator is then
matched among the few that follow the same layer.
"""

from __future__ import annotations

from dataclasses import dataclass

from partdiff.analysis.align.between import anchors_above, match_between_layers
from partdiff.analysis.align.layers import match_layers
from partdiff.analysis.align.outline import Outline
from partdiff.snapshot import Graph

__all__ = ["Alignment", "Outline", "align", "align_outlines", "is_resized"]


@dataclass
class Alignment:
    left: Outline
    right: Outline
    pairs: dict[int, int]
    """Left node to right node. Of a node's copies, only the first is here."""
    by_weights: set[int]
    """The left layers whose partner has the same weights."""
    left_anchors: list[int]
    right_anchors: list[int]
    """For each node, the latest matched layer or input above it, as an id of the left graph."""
    resized: bool = False
    """Whether the inputs differ in size."""


def align(left: Graph, right: Graph) -> Alignment:
    return align_outlines(Outline(left), Outline(right))


def align_outlines(left: Outline, right: Outline) -> Alignment:
    resized = is_resized(left, right)
    anchors, by_weights = match_layers(left, right, resized)
    left_anchors = anchors_above(left, {a: a for a in anchors})
    right_anchors = anchors_above(right, {b: a for a, b in anchors.items()})
    pairs = match_between_layers(left, right, anchors, left_anchors, right_anchors, resized)
    return Alignment(left, right, pairs, by_weights, left_anchors, right_anchors, resized)


def is_resized(left: Outline, right: Outline) -> bool:
    """Another layout is the same size, and so is one more input or a symbolic batch."""
    ours, theirs = ({node.type.elements for node in side.inputs} for side in (left, right))
    if len(left.inputs) == len(right.inputs):
        return ours != theirs
    return not (ours <= theirs or theirs <= ours)
