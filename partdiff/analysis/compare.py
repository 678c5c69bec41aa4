"""Where two aligned sides are placed differently."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from partdiff.analysis.align import align_outlines
from partdiff.analysis.leftovers import Leftovers, sort_leftovers
from partdiff.analysis.placed import PlacedGraph
from partdiff.snapshot import INPUT, Node, ops

_LONGEST_GAP = 64


@dataclass
class Gap:
    """Two supported operators that share a region on the other side, and not on this one."""

    above: Node
    below: Node
    between: list[Node]


@dataclass
class View:
    """A comparison, seen from one side."""

    side: PlacedGraph
    other: PlacedGraph
    pairs: dict[int, int]
    anchors_above: list[int]
    ours: Leftovers
    theirs: Leftovers

    def partners(self, node: Node) -> list[Node]:
        """The operator that does the same on the other side, or the several that spell it."""
        original = self.side.outline.original[node.id]
        if original in self.pairs:
            return [self.other[self.pairs[original]]]
        return self.ours.respelt.get(original, [])

    @functools.cached_property
    def unmatched_layers(self) -> list[Node]:
        return [layer for layer in self.side.outline.layers if layer.id not in self.pairs]

    @functools.cached_property
    def stranded(self) -> list[Node]:
        """Operators on the host whose work the other side offloads."""
        copies = (self.side.host_copy(self.side[node]) for node in self._their_regions)
        return [copy for copy in copies if copy is not None]

    @functools.cached_property
    def gaps(self) -> list[Gap]:
        found = [gap for node in self._their_regions for gap in self._gaps_above(self.side[node])]
        return found + self._distant_gaps(found)

    @functools.cached_property
    def differs(self) -> bool:
        split = any(
            self.side.offloaded(g.above) and self.side.offloaded(g.below) for g in self.gaps
        )
        return bool(self.stranded or self.unmatched_layers or split)

    @functools.cached_property
    def _compared(self) -> set[int]:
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
        theirs = self._their_regions
        if first in self.ours.respelt and second in self.ours.respelt and len(theirs[second]) > 1:
            return False  # both spell the same several operators, which are split there too
        if not (self.side.offloaded(self.side[first]) and self.side.offloaded(self.side[second])):
            return first in theirs  # an island that was kept there may still be several regions
        return bool(theirs.get(first, set()) & theirs[second])

    def _gaps_above(self, below: Node) -> list[Gap]:
        side, producers = self.side, self.side.outline.producers
        if not side.supported(below):
            return []
        reached, pending = {below.id}, [below.id]
        while pending and len(reached) < _LONGEST_GAP:
            for producer in producers[pending.pop()]:
                if producer not in reached:
                    reached.add(producer)
                    pending += [] if producer in self._compared else [producer]
        gaps = []
        for start in sorted((reached & self._compared) - {below.id}):
            above = side[start]
            apart = not side.regions(above) & side.regions(below)
            if apart and side.supported(above) and self._together_there(start, below.id):
                path = {start}
                for node in sorted(reached - self._compared):
                    if path.intersection(producers[node]):
                        path.add(node)
                gaps.append(Gap(above, below, [side[node] for node in sorted(path - {start})]))
        return gaps

    def _distant_gaps(self, near: list[Gap]) -> list[Gap]:
        """Regions of the other side that fall apart here with no neighbours to show for it."""
        shown = [gap.below for gap in near] + self.stranded
        accounted = {
            r for n in shown for r in self._their_regions[self.side.outline.original[n.id]]
        }
        first: dict[int, Node] = {}
        gaps = []
        for number, regions in self._their_regions.items():
            node = self.side[number]
            for region in regions - accounted if len(regions) == 1 else ():
                above = first.setdefault(region, node)
                if not self.side.regions(above) & self.side.regions(node):
                    gaps.append(Gap(above, node, []))
                    accounted.add(region)
        return gaps


class Comparison:
    def __init__(self, left: PlacedGraph, right: PlacedGraph) -> None:
        self.alignment = found = align_outlines(left.outline, right.outline)
        reverse = {theirs: ours for ours, theirs in found.pairs.items()}
        ours, theirs = sort_leftovers(
            (left.outline, right.outline),
            (found.left_anchors, found.right_anchors),
            (found.pairs, reverse),
        )
        self.left = View(left, right, found.pairs, found.left_anchors, ours, theirs)
        self.right = View(right, left, reverse, found.right_anchors, theirs, ours)

    @property
    def matched_layers(self) -> int:
        return len(self.left.side.outline.layers) - len(self.left.unmatched_layers)
