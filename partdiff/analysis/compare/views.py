"""Where two aligned sides are placed differently.

A `Comparison` aligns the graphs and has a `View` from each side. A view answers what its own side
loses against the other: stranded operators, new heavy work, gaps and added regions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from partdiff.analysis.align import align_outlines, labels
from partdiff.analysis.align.between import NOWHERE
from partdiff.analysis.align.buckets import group
from partdiff.analysis.compare.attributes import attribute_changes
from partdiff.analysis.compare.leftovers import Leftovers, sort_leftovers
from partdiff.analysis.placed import PlacedGraph
from partdiff.snapshot import INPUT, Node, ops, work

_LONGEST_GAP = 64
"""How many operators are walked through in search of the other end of a gap."""


@dataclass
class Gap:
    """Two supported operators that share a region on the other side, and not on this one.

    One of them may instead be in a region that only this side has.
    """

    above: Node
    below: Node
    between: list[Node]


@dataclass
class View:
    """A comparison, seen from one side."""

    side: PlacedGraph
    other: PlacedGraph
    pairs: dict[int, int]
    """Each matched node of this side, with its partner on the other."""
    anchors_above: list[int]
    """For each node, the latest matched layer or input above it. Both sides use one numbering."""
    ours: Leftovers
    theirs: Leftovers
    resized: bool = False
    """Whether the inputs differ in size, so that the sizes of tensors tell nothing."""
    split: dict[int, list[Node]] = field(default_factory=dict)
    """For each member of a layer that the sides have split differently, the other side's layers."""
    mirror: View = field(init=False, repr=False, compare=False)
    """The same comparison, seen from the other side."""

    def partners(self, node: Node) -> list[Node]:
        """The operator that does the same on the other side, or the several that spell it."""
        original = self.side.outline.original[node.id]
        if original in self.split:
            return self.split[original]
        if original in self.pairs:
            return [self.other[self.pairs[original]]]
        return self.ours.respelt.get(original, [])

    @functools.cached_property
    def unmatched_layers(self) -> list[Node]:
        return [layer for layer in self.side.outline.layers if layer.id not in self.pairs]

    @property
    def unrelated(self) -> bool:
        """Whether fewer than half of the layers match, so that the pairs mean nothing."""
        most = max(len(self.side.outline.source_layers), len(self.other.outline.source_layers))
        return 2 * self.matched_layers < most

    @property
    def matched_layers(self) -> int:
        return sum(layer[-1].id in self.pairs for layer in self.side.outline.source_layers)

    @property
    def compares_builds(self) -> bool:
        """Two compiled graphs have one spelling, so any change between them is a real one."""
        return self.side.snapshot.model.format == self.other.snapshot.model.format == "graph-json"

    @functools.cached_property
    def changed(self) -> list[Node]:
        """The layers that do more or less work than their partners. In builds, any changed node."""
        if self.compares_builds:
            return [
                node
                for node in self.side.outline.nodes
                if node.id not in self.pairs or attribute_changes(node, self.partners(node)[0])
            ]
        signature = labels.form if self.resized else labels.size
        found = []
        for layer in self.side.outline.layers:
            if self.resized and ops.family(layer) == "matmul":
                continue  # its weights may follow the size of the input
            for partner in [] if layer.id in self.split else self.partners(layer):
                typed = layer.type.dtype and partner.type.dtype
                if typed and signature(layer) != signature(partner):
                    found.append(layer)
        return found

    @functools.cached_property
    def stranded(self) -> list[Node]:
        """Operators on the host whose work the other side offloads."""
        nodes = set(self._their_regions)
        for ours, theirs in self.ours.counterparts:
            if any(map(self.other.offloaded, theirs)) and not any(map(self.side.offloaded, ours)):
                nodes.update(node.id for node in ours)
        copies = (self.side.host_copy(self.side[node]) for node in sorted(nodes))
        return [copy for copy in copies if copy is not None]

    @functools.cached_property
    def new_heavy_on_host(self) -> list[Node]:
        """Heavy work on the host that is no layer, and that the other side's host does not do."""
        # A layer can be spelt with light operators too, such as a product and a sum.
        lost = [node for node in self.mirror.unmatched_layers if self.other.offloaded(node)]
        lost_weights = {
            (self.mirror.anchors_above[layer.id], operand.type.elements)
            for layer in lost
            for operand in self.other.outline.weights(layer)
        }
        found = []
        for node in self.side.outline.nodes:
            copy = self.side.host_copy(node)
            if copy is None or ops.is_layer(node) or node.op == INPUT:
                continue
            if work.is_heavy_on_host(copy):
                is_new = self._is_more_work(node, layers_were_lost=bool(lost))
            else:
                is_new = node.id not in self.pairs and any(
                    (self.anchors_above[node.id], operand.type.elements) in lost_weights
                    for operand in self.side.outline.weights(node)
                )
            if is_new:
                found.append(copy)
        stranded = {node.id for node in self.stranded}
        return [node for node in found if node.id not in stranded]

    @functools.cached_property
    def respelled_on_host(self) -> set[int]:
        """Heavy operators on the host where the other host has as much work of another kind.

        An Einsum in place of a dense layer that was never offloaded is one.
        """
        others = list(self.mirror._unmatched_work_on_host.values())
        found = set()
        for node, (anchor, macs, is_layer) in self._unmatched_work_on_host.items():
            if macs is not None and (anchor, macs, not is_layer) in others:
                others.remove((anchor, macs, not is_layer))
                found.add(node)
        return found

    @functools.cached_property
    def _unmatched_work_on_host(self) -> dict[int, tuple[int, int | None, bool]]:
        """For each such node: the layer that it follows, its MACs, and whether it is a layer."""
        return {
            node.id: (self.anchors_above[node.id], work.macs(node), ops.is_layer(node))
            for node in self.side.outline.nodes
            if node.id not in self.pairs and work.is_heavy(node) and not self.side.offloaded(node)
        }

    def _is_more_work(self, node: Node, layers_were_lost: bool) -> bool:
        """Whether a heavy operator on the host does more there than its partner."""
        if node.id not in self.pairs:
            return node.id not in self.respelled_on_host
        partner = self.other[self.pairs[node.id]]
        if work.is_control_flow(node) and work.is_control_flow(partner):
            ours, theirs = work.heavy_inside(node), work.heavy_inside(partner)
            if ours is None or theirs is None:  # an older baseline or snapshot does not say
                return layers_were_lost
            return len(ours) > len(theirs)
        if not work.is_heavy_on_host(partner):
            return True
        our_macs, their_macs = work.macs(node), work.macs(partner)
        if our_macs is None or their_macs is None:
            return layers_were_lost
        return our_macs > their_macs and not self.resized

    @functools.cached_property
    def added_regions(self) -> dict[int, list[Node]]:
        """Regions for none of the other side's work, beyond those that it has in the same place.

        A backend that does not merge makes a region for each pattern. There, one more is no split.
        """
        if not (self.side.snapshot.merges_regions and self.other.snapshot.merges_regions):
            return {}
        theirs = self.mirror._unshared_regions
        added: dict[int, list[Node]] = {}
        for anchor, regions in self._unshared_regions.items():
            added.update(regions[len(theirs.get(anchor, [])) :])
        return added

    @functools.cached_property
    def _unshared_regions(self) -> dict[int, list[tuple[int, list[Node]]]]:
        """The regions that do none of the other side's work, by the layer that they follow."""
        side = self.side
        gained = {self.other.outline.original[node.id] for node in self.mirror.stranded}
        uneven = len(side.graph.regions) != len(self.other.graph.regions)
        members = group(side.graph.nodes, lambda node: node.region)

        def shared(node: Node) -> bool:
            if uneven and ops.only_moves_data(node):  # its partner may be part of a larger region
                return False
            partners = self.partners(node)
            if partners and all(map(self.other.offloaded, partners)):
                return True
            if side.outline.original[node.id] in self.pairs:
                return not ops.only_moves_data(node)
            return any(
                each.id in gained and all(map(side.offloaded, self.mirror.partners(each)))
                for each in partners
            )

        found: dict[int, list[tuple[int, list[Node]]]] = {}
        for region in range(len(side.graph.regions)):
            nodes = members.get(region, [])
            at_edge = nodes and all(node.id in side.at_edge for node in nodes)
            if not at_edge and not any(map(shared, nodes)):
                anchor = min((self.anchors_above[node.id] for node in nodes), default=NOWHERE)
                found.setdefault(anchor, []).append((region, nodes))
        return found

    @functools.cached_property
    def gaps(self) -> list[Gap]:
        """Every place at which this side parts what the other side keeps in one region."""
        side, near = self.side, []
        for number in self._their_regions:
            for gap in self._neighbours[number]:
                apart = not side.regions(gap.above) & side.regions(gap.below)
                supported = side.supported(gap.above) and side.supported(gap.below)
                if apart and supported and self._together_there(gap.above.id, number):
                    near.append(gap)
        return near + self._distant_gaps() + self._gaps_to_added_regions()

    def splits(self, gap: Gap) -> bool:
        """Whether a gap is a boundary of its own, and not just the edge of what is stranded."""
        return self.side.offloaded(gap.below) and (
            self.side.offloaded(gap.above) or gap.below.region in self.added_regions
        )

    @functools.cached_property
    def _compared(self) -> set[int]:
        """The operators that compute something, and that the other side has too."""
        return {
            node.id
            for node in self.side.outline.nodes
            if node.op != INPUT and not ops.only_moves_data(node) and self.partners(node)
        }

    @functools.cached_property
    def _their_regions(self) -> dict[int, set[int]]:
        """For each compared node that the other side offloads, the regions that hold it there."""
        found = {}
        for node in sorted(self._compared):
            partners = self.partners(self.side[node])
            if all(map(self.other.offloaded, partners)):
                found[node] = {region for p in partners for region in self.other.regions(p)}
        return found

    def _together_there(self, first: int, second: int) -> bool:
        """Whether the other side has the partners of two nodes in one region."""
        theirs = self._their_regions
        if first in self.ours.respelt and second in self.ours.respelt and len(theirs[second]) > 1:
            return False  # both spell the same several operators, which are split there too
        if not (self.side.offloaded(self.side[first]) and self.side.offloaded(self.side[second])):
            return first in theirs  # an island that was kept there may still be several regions
        return bool(theirs.get(first, set()) & theirs[second])

    @functools.cached_property
    def _neighbours(self) -> dict[int, list[Gap]]:
        """For each node that the other side offloads, the nearest compared nodes above it."""
        return {n: self._above(n, self._compared.__contains__) for n in self._their_regions}

    def _above(self, below: int, is_end: Callable[[int], bool]) -> list[Gap]:
        """The nearest ends above a node, each with the operators on the way."""
        side, producers = self.side, self.side.outline.producers
        ends: set[int] = set()
        passed: set[int] = set()
        pending = [below]
        while pending and len(passed) < _LONGEST_GAP:
            for producer in producers[pending.pop()]:
                if is_end(producer):
                    ends.add(producer)
                elif producer not in passed:
                    passed.add(producer)
                    pending.append(producer)
        gaps = []
        for start in sorted(ends):
            path = {start}
            for node in sorted(passed):
                if path.intersection(producers[node]):
                    path.add(node)
            gaps.append(Gap(side[start], side[below], [side[n] for n in sorted(path - {start})]))
        return gaps

    def _distant_gaps(self) -> list[Gap]:
        """Regions of the other side that fall apart here with no neighbours to show for it."""
        side, theirs = self.side, self._their_regions
        # A union-find: for each of their regions, which of our regions neighbours connect.
        leaders: dict[Hashable, Hashable] = {}

        def component(region: int, node: Node) -> Hashable:
            # A node on the host is a component by itself.
            key: Hashable = region, node.region, node.id if node.region is None else None
            while key in leaders:
                leaders[key] = leaders.get(leaders[key], leaders[key])
                key = leaders[key]
            return key

        def join(region: int, first: Node, second: Node) -> bool:
            ours, other = component(region, first), component(region, second)
            if ours != other:
                leaders[other] = ours
            return ours != other

        for number, regions in theirs.items():
            for gap in self._neighbours[number]:
                for region in regions & theirs.get(gap.above.id, set()):
                    join(region, gap.above, gap.below)
        first: dict[int, Node] = {}
        gaps = []
        for number, regions in theirs.items():
            node = side[number]
            if len(regions) != 1 or not side.offloaded(node):
                continue
            (region,) = regions
            above = first.setdefault(region, node)
            if join(region, above, node) and not side.regions(above) & side.regions(node):
                gaps.append(Gap(above, node, []))
        return gaps

    def _gaps_to_added_regions(self) -> list[Gap]:
        """Operators that only this side has, on the host next to a region that only it has."""
        side, added = self.side, self.added_regions
        if not added:
            return []
        stranded = {node.id for node in self.stranded}

        def is_end(number: int) -> bool:
            paired = number in self.pairs and not ops.only_moves_data(side[number])
            return paired or side.offloaded(side[number])

        gaps = []
        for node in filter(side.offloaded, side.outline.nodes):
            for gap in self._above(node.id, is_end):
                regions = {gap.above.region, node.region}
                if len(regions) == 1 or regions.isdisjoint(added):
                    continue
                if side.offloaded(gap.above) or (gap.between and gap.above.id in stranded):
                    gaps.append(gap)
        return gaps


class Comparison:
    """Two sides, aligned once, with a view from each."""

    def __init__(self, left: PlacedGraph, right: PlacedGraph) -> None:
        self.alignment = found = align_outlines(left.outline, right.outline)
        pairs, reverse = found.left_partners, found.right_partners
        ours, theirs = sort_leftovers(
            (left.outline, right.outline),
            (found.left_anchors, found.right_anchors),
            (pairs, reverse),
            found.resized,
        )
        self.left = View(left, right, pairs, found.left_anchors, ours, theirs, found.resized)
        self.right = View(right, left, reverse, found.right_anchors, theirs, ours, found.resized)
        for one, other in found.splits:
            self.left.split.update({node.id: other.layers for node in one.members})
            self.right.split.update({node.id: one.layers for node in other.members})
        self.left.mirror, self.right.mirror = self.right, self.left
