"""Where two graphs should hold the same tensor: at their inputs, layers and outputs."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from partdiff.analysis.align import Alignment, align
from partdiff.analysis.align.labels import kernel_size
from partdiff.snapshot import INPUT, Graph
from partdiff.snapshot.fragments import Counterparts, Landmarks, Port, bare_input, ports

Key = Callable[[int, Port], Hashable]
"""Given a side's number and one of its tensors."""


def landmarks(left: Graph, right: Graph, *, same_interface: bool = False) -> Landmarks:
    """With `same_interface`, outputs correspond by their order alone."""
    aligned = align(left, right)
    splits = {ours.layers[-1].id: (ours, theirs) for ours, theirs in aligned.splits}
    layers = [layer for layer in aligned.left.layers if layer.id in aligned.pairs]
    operands: list[Counterparts] = []
    for layer in layers:
        ours, theirs = layer.inputs, right.nodes[aligned.pairs[layer.id]].inputs
        if layer.id in splits:
            ours, theirs = (each.operands for each in splits[layer.id])
            if ours[0].type.elements != theirs[0].type.elements:
                continue  # a rewrite has added channels to this tensor
        both = ports(ours, aligned.left.static), ports(theirs, aligned.right.static)
        operands += map(Counterparts, *both)
    return Landmarks(
        _inputs(aligned),
        list(dict.fromkeys(operands)),
        _outputs(aligned, same_interface),
        [each.id for each in layers if each.id not in aligned.by_weights and each.id not in splits],
    )


def are_unrelated(left: Graph, right: Graph) -> bool:
    """Whether they look like two networks, and not like one with changes or other widths."""
    aligned = align(left, right)
    ours, theirs = aligned.left.layers, aligned.right.layers
    most = max(len(ours), len(theirs))
    matched = [(a, right.nodes[aligned.pairs[a.id]]) for a in ours if a.id in aligned.pairs]
    if len(ours) != len(theirs) and not aligned.by_weights:  # any two have some 3x3 convolutions
        matched = [(a, b) for a, b in matched if kernel_size(a) == kernel_size(b)]
    return most > 1 and 2 * len(matched) < most


def _inputs(aligned: Alignment) -> list[Counterparts]:
    sides = aligned.left, aligned.right

    def name(side: int, port: Port) -> Hashable:
        return bare_input(sides[side][port.node].label)

    def partner(side: int, port: Port) -> Hashable:
        return port.node if side else aligned.pairs.get(port.node)

    ours, theirs = ([Port(n.id) for n in side.nodes if n.op == INPUT] for side in sides)
    return _paired(ours, theirs, [name, partner, _size(aligned), lambda *_: None])


def _outputs(aligned: Alignment, in_order: bool) -> list[Counterparts]:
    size = _size(aligned)

    def origin(side: int, port: Port) -> Hashable:
        return (aligned.left_anchors, aligned.right_anchors)[side][port.node], size(side, port)

    ours, theirs = (
        ports(side.graph.outputs, side.static) for side in (aligned.left, aligned.right)
    )
    return _paired(ours, theirs, [*([] if in_order else [origin, size]), lambda *_: None])


def _size(aligned: Alignment) -> Key:
    sides = aligned.left, aligned.right
    return lambda side, port: sides[side][port.node].outputs[port.index].elements


def _paired(ours: list[Port], theirs: list[Port], keys: list[Key]) -> list[Counterparts]:
    """By each key in turn, and in order among those that share one."""
    found: dict[int, Port] = {}
    for key in keys:
        for at, port in enumerate(ours):
            alike = [other for other in theirs if key(1, other) == key(0, port)]
            if alike and at not in found:
                found[at] = alike[0]
                theirs.remove(alike[0])
    return [Counterparts(ours[at], found[at]) for at in sorted(found)]
