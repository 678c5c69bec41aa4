"""Makes sense of the operators that alignment left without a partner."""

from __future__ import annotations

from dataclasses import dataclass, field

from partdiff.analysis.align import Outline
from partdiff.analysis.align.buckets import group
from partdiff.snapshot import INPUT, Node, ops

_SCALES = ("batch_norm", "multiply", "divide")
_SHIFTS = ("add", "subtract")


@dataclass
class Leftovers:
    """Of one side."""

    unfolded: dict[int, Node] = field(default_factory=dict)
    """By anchor: a batch norm, or its multiply, that the other side has folded into the layer."""
    respelt: dict[int, list[Node]] = field(default_factory=dict)
    """By node: the operators that do its work on the other side."""
    extra: list[Node] = field(default_factory=list)
    """Operators with nothing like them on the other side."""
    counterparts: list[tuple[list[Node], list[Node]]] = field(default_factory=list)
    """Operators of this side, and those that stand in their place on the other, alike or not."""


def sort_leftovers(
    outlines: tuple[Outline, Outline],
    anchors_above: tuple[list[int], list[int]],
    matched: tuple[dict[int, int], dict[int, int]],
    resized: bool,
) -> tuple[Leftovers, Leftovers]:
    """Sets the unmatched operators after each anchor against those of the other side.

    Each argument has the left side's value and then the right side's, and so has the result.
    """
    results = Leftovers(), Leftovers()
    loose = [_by_anchor(*side) for side in zip(outlines, anchors_above, matched, strict=True)]
    for anchor in sorted(loose[0].keys() | loose[1].keys()):
        nodes = [side.get(anchor, []) for side in loose]
        affine = [[n for n in nodes[i] if _rescales_layer(outlines[i], n)] for i in (0, 1)]
        scales = [[n for n in side if ops.family(n) in _SCALES] for side in affine]
        if not all(scales):  # a scale that only one side has was folded into the layer on the other
            for result, found in zip(results, scales, strict=True):
                if found:
                    result.unfolded[anchor] = found[0]
            dropped = [{n.id for n in side} for side in affine]
            nodes = [[n for n in nodes[i] if n.id not in dropped[i]] for i in (0, 1)]
        groups = [nodes] if all(scales) else [nodes, affine]
        for left, right in groups:
            if left and right:
                results[0].counterparts.append((left, right))
                results[1].counterparts.append((right, left))
        alike = all(nodes) and (resized or len({side[-1].type.elements for side in nodes}) == 1)
        for result, ours, theirs in zip(results, nodes, nodes[::-1], strict=True):
            if alike:
                result.respelt.update(dict.fromkeys((node.id for node in ours), theirs))
            else:
                result.extra += ours
    return results


def _by_anchor(
    outline: Outline, anchors_above: list[int], matched: dict[int, int]
) -> dict[int, list[Node]]:
    loose = [
        node
        for node in outline.nodes
        if node.id not in matched
        and not (node.op == INPUT or ops.is_layer(node) or ops.only_moves_data(node))
        and ops.family(node) != "pad"
    ]
    return group(loose, lambda node: anchors_above[node.id])


def _rescales_layer(outline: Outline, node: Node) -> bool:
    """Whether only constant scales and shifts lie between a layer and this node's result."""
    current: Node | None = node
    for _ in range(8):
        if current is None or len(outline.producers[current.id]) != 1:
            return False
        if ops.family(current) not in _SCALES + _SHIFTS:
            return False
        current = outline.source(current)
        if current is not None and ops.is_layer(current):
            return True
    return False
