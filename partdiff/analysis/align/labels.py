"""What to call a node so that its partner gets the same name, and how to name its surroundings."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from partdiff.analysis.align.outline import Outline
from partdiff.snapshot import INPUT, Node, ops

Label = Callable[[Outline, Node], Hashable]
"""None for a node that says nothing about where its neighbours stand."""

_FOLLOW_THE_INPUT = frozenset(
    ("begin", "end", "indices_or_sections", "newshape", "output_size", "padding", "shape", "size")
)


def size(node: Node) -> Hashable:
    """What every layout and spelling of one layer has in common, for one size of input."""
    return _kind(node), node.type.elements, ops.macs(node)


def form(node: Node) -> Hashable:
    """What every layout and spelling of one layer has in common, for any size of input."""
    steps = (node.attrs.get(name) for name in ("strides", "dilation"))
    spacing = tuple(
        tuple(str(step) for step in each if step != 1) if isinstance(each, list) else ()
        for each in steps
    )
    return _kind(node), kernel_size(node), spacing


def kernel_size(layer: Node) -> int:
    return layer.inputs[1].type.elements if len(layer.inputs) > 1 else 0


def spelling(node: Node) -> Hashable:
    """The operator as written, without what another size of input would change."""
    attrs = sorted(item for item in node.attrs.items() if item[0] not in _FOLLOW_THE_INPUT)
    operands = tuple((len(each.type.shape), each.type.dtype) for each in node.inputs)
    return node.op, repr(attrs), frozenset(operands)


def as_placed(outline: Outline, node: Node) -> Hashable:
    """Tells apart twins that differ only in their placement, so that their order is no matter."""
    cuts = sum(outline[producer].region != node.region for producer in outline.producers[node.id])
    return spelling(node), node.region is None, cuts


def surroundings(
    outline: Outline, matched: dict[int, int], label: Label, names: dict[Hashable, int]
) -> dict[int, tuple[int, int]]:
    """For each node, a number for the network above it and one for that below, up to `matched`."""
    labels = {n.id: label(outline, n) for n in outline.nodes if n.id not in matched}

    def sweep(nodes: list[Node], neighbours: dict[int, list[int]]) -> dict[int, int]:
        seen: dict[int, int] = {}
        for node in nodes:
            around = frozenset(seen[neighbour] for neighbour in neighbours[node.id])
            if node.id in matched:
                seen[node.id] = names.setdefault(matched[node.id], len(names))
            elif labels[node.id] is None and len(around) == 1:
                seen[node.id] = min(around)
            else:
                seen[node.id] = names.setdefault((labels[node.id], around), len(names))
        return seen

    above = sweep(outline.nodes, outline.producers)
    below = sweep(outline.nodes[::-1], outline.consumers)
    return {node: (above[node], below[node]) for node in above}


def _kind(node: Node) -> Hashable:
    return "deconv" if ops.family(node) == "deconv" else node.op == INPUT
