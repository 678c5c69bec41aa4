"""Regions that only one side has, and the operators that cut them off."""

from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.analysis.align.between import NOWHERE
from partdiff.analysis.align.buckets import group
from partdiff.snapshot import Node, ops

if TYPE_CHECKING:
    from partdiff.analysis.compare import View


def added_regions(view: View) -> dict[int, list[Node]]:
    """Regions for none of the other side's work, beyond those that it has in the same place.

    A backend that does not merge makes a region for each pattern, so there one more is no split.
    """
    if not (view.side.snapshot.merges_regions and view.other.snapshot.merges_regions):
        return {}
    theirs = _unshared(view.mirror)
    return {
        region: nodes
        for anchor, regions in _unshared(view).items()
        for region, nodes in regions[len(theirs.get(anchor, [])) :]
    }


def _unshared(view: View) -> dict[int, list[tuple[int, list[Node]]]]:
    """By the layer that they follow."""
    side = view.side
    gained = {view.other.outline.original[node.id] for node in view.mirror.stranded}
    uneven = len(side.graph.regions) != len(view.other.graph.regions)
    members = group(side.graph.nodes, lambda node: node.region)

    def shared(node: Node) -> bool:
        if uneven and ops.only_moves_data(node):  # its partner may be part of a larger region
            return False
        partners = view.partners(node)
        if partners and all(map(view.other.offloaded, partners)):
            return True
        if side.outline.original[node.id] in view.pairs:
            return not ops.only_moves_data(node)
        return any(
            each.id in gained and all(map(side.offloaded, view.mirror.partners(each)))
            for each in partners
        )

    found: dict[int, list[tuple[int, list[Node]]]] = {}
    for region in range(len(side.graph.regions)):
        nodes = members.get(region, [])
        at_edge = nodes and all(node.id in side.at_edge for node in nodes)
        if not at_edge and not any(map(shared, nodes)):
            anchor = min((view.anchors_above[node.id] for node in nodes), default=NOWHERE)
            found.setdefault(anchor, []).append((region, nodes))
    return found
