"""A layer that a rewrite has split is aligned as the one layer that it was."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from partdiff.analysis.align import labels
from partdiff.analysis.align.buckets import group
from partdiff.analysis.align.outline import Outline
from partdiff.snapshot import Graph, Node, Operand, ops, parts


@dataclass
class SplitLayer:
    """What stands for one layer of the source. That may also be the layer itself."""

    members: list[Node]
    """Its layers, and the slices, sums and so on around them."""

    @property
    def layers(self) -> list[Node]:
        return [node for node in self.members if ops.is_layer(node)]

    @property
    def operands(self) -> list[Operand]:
        """What the layer read before it was split: its data, and perhaps weights."""
        first = self.members[0]
        return first.inputs if len(self.members) == 1 else first.inputs[:1]


@dataclass
class Joined:
    """An outline in which each split layer is one node again, under its first member's number."""

    outline: Outline
    splits: dict[int, SplitLayer] = field(default_factory=dict)

    def at(self, node: int) -> SplitLayer:
        return self.splits.get(node) or SplitLayer([self.outline[node]])


def join(outline: Outline) -> Joined:
    splits = {each.members[0].id: each for each in _split_layers(outline)}
    if not splits:
        return Joined(outline)
    heads = {node.id: head for head, each in splits.items() for node in each.members}

    def redirected(operands: list[Operand]) -> list[Operand]:
        originals = [None if o.node is None else outline.original[o.node] for o in operands]
        return [
            Operand(operand.type, heads[original]) if original in heads else operand
            for operand, original in zip(operands, originals, strict=True)
        ]

    nodes = []
    for node in outline.graph.nodes:
        if node.id in splits:
            nodes.append(_as_one(splits[node.id], redirected(node.inputs[:1])))
        elif outline.original[node.id] in heads:  # an outline leaves out what reads nothing
            nodes.append(Node(node.id, node.op))
        else:
            nodes.append(replace(node, inputs=redirected(node.inputs)))
    graph = Graph(nodes, redirected(outline.graph.outputs), outline.graph.regions)
    return Joined(Outline(graph), splits)


def part_by_part(ours: SplitLayer, theirs: SplitLayer) -> list[tuple[Node, Node]]:
    """The pairs of their layers, if both are split alike. Otherwise none."""
    left, right = (sorted(each.layers, key=_size) for each in (ours, theirs))
    are_split = all(parts.shared_name(each[0].names) for each in (left, right))
    alike = are_split and list(map(_size, left)) == list(map(_size, right))
    return list(zip(left, right, strict=True)) if alike else []


def _size(layer: Node) -> tuple[int, int]:
    return labels.kernel_size(layer), layer.type.elements


def _split_layers(outline: Outline) -> list[SplitLayer]:
    found, taken = [], set[int]()
    for name, named in group(outline.nodes, lambda node: parts.shared_name(node.names)).items():
        if not name or not any(map(ops.is_layer, named)):
            continue
        # A pass may have added an operator between the parts, or dropped the name of one.
        below = {node.id for node in named}
        above = set(below)
        between = [node for node in outline.nodes if named[0].id <= node.id <= named[-1].id]
        for node in between:
            below.update([node.id] if below.intersection(outline.producers[node.id]) else [])
        for node in reversed(between):
            above.update(outline.producers[node.id] if node.id in above else [])
        inside = (above & below) - taken
        members = [node for node in between if node.id in inside]
        if any(map(ops.is_layer, members)):
            found.append(SplitLayer(members))
            taken |= inside
    return found


def _as_one(split: SplitLayer, data: list[Operand]) -> Node:
    layer = split.layers[-1]
    return replace(
        layer,
        id=split.members[0].id,
        inputs=[*data, *(Operand(each.type) for each in layer.inputs[1:])],
        outputs=split.members[-1].outputs,
        fingerprint=[],
    )
