"""Matches two graphs operator by operator, using neither names nor the order in a file.

Layers are matched first, by their weights and then by structure. Every other operator is then
matched among the few that follow the same layer. Only the parts of a split layer are known by
their names.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from partdiff.analysis.align.between import anchors_above, match_between_layers
from partdiff.analysis.align.layers import match_layers
from partdiff.analysis.align.outline import Outline
from partdiff.analysis.align.split_layers import SplitLayer, join, part_by_part
from partdiff.analysis.align.weights import same_weights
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
    splits: list[tuple[SplitLayer, SplitLayer]] = field(default_factory=list)
    """The layers that one side has split and the other has not, or has split in another way.
    Of these, `pairs` has only the last layer of each side."""

    @property
    def left_partners(self) -> dict[int, int]:
        """`pairs`, and a partner for every other member of a split layer on the left."""
        members = {n.id: theirs.layers[-1].id for ours, theirs in self.splits for n in ours.members}
        return members | self.pairs

    @property
    def right_partners(self) -> dict[int, int]:
        members = {n.id: ours.layers[-1].id for ours, theirs in self.splits for n in theirs.members}
        return members | {theirs: ours for ours, theirs in self.pairs.items()}


def align(left: Graph, right: Graph) -> Alignment:
    return align_outlines(Outline(left), Outline(right))


def align_outlines(left: Outline, right: Outline) -> Alignment:
    resized = is_resized(left, right)
    ours, theirs = join(left), join(right)
    anchors, by_weights = match_layers(ours.outline, theirs.outline, resized)
    splits = []
    for a, b in [
        pair for pair in anchors.items() if pair[0] in ours.splits or pair[1] in theirs.splits
    ]:
        del anchors[a]
        both = ours.at(a), theirs.at(b)
        layers = part_by_part(*both)
        anchors.update((one.id, other.id) for one, other in layers)
        by_weights.update(one.id for one, other in layers if same_weights(one, other))
        if not layers:
            splits.append(both)
    anchors.update((one.layers[-1].id, other.layers[-1].id) for one, other in splits)
    members = [{node.id for both in splits for node in both[side].members} for side in (0, 1)]
    left_anchors = anchors_above(left, {a: a for a in anchors})
    right_anchors = anchors_above(right, {b: a for a, b in anchors.items()})
    pairs = match_between_layers(
        left, right, anchors, left_anchors, right_anchors, resized, members
    )
    return Alignment(left, right, pairs, by_weights, left_anchors, right_anchors, resized, splits)


def is_resized(left: Outline, right: Outline) -> bool:
    """Another layout is the same size, and so is one more input or a symbolic batch."""
    ours, theirs = ({node.type.elements for node in side.inputs} for side in (left, right))
    if len(left.inputs) == len(right.inputs):
        return ours != theirs
    return not (ours <= theirs or theirs <= ours)
