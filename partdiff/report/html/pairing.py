"""Which node of the other side goes with each node, and which nodes deserve a look."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff.analysis.compare.attributes import attribute_changes, describe
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import DiffReport, Finding, Report, Unexplained


class PagePairing:
    """Each list has an item for each side."""

    def __init__(self, report: Report, sides: Sequence[PlacedGraph]) -> None:
        self._sides = sides
        self._changes: dict[str, list[str]] = {}
        self.compared = isinstance(report, DiffReport) and not report.failed
        self.partners: list[dict[int, int]] = [{} for _ in sides]
        self.differing: list[set[int]] = [set() for _ in sides]
        if isinstance(report, DiffReport):
            found = report.alignment
            both_ways = dict(found.pairs), {right: left for left, right in found.pairs}
            self.partners = [_with_copies(*each) for each in zip(sides, both_ways, strict=True)]
            self.differing = [set(found.differing_left), set(found.differing_right)]
        blamed: list[Finding | Unexplained] = [f for f in report.findings if f.role != "advice"]
        blamed += report.unexplained
        self._blamed = [
            {node for each in blamed if each.side == side.name for node in each.node_ids}
            for side in sides
        ]

    def marked(self, index: int) -> set[int]:
        """The nodes that the keys step through: the differences, or else what was found."""
        return self.differing[index] if any(self.differing) else self._blamed[index]

    def notable(self, index: int) -> set[int]:
        """The nodes that no fold may hide, which includes the partners of such nodes."""
        found = self.differing[index] | self._blamed[index]
        if len(self._sides) == 2:
            other = 1 - index
            for node in self.differing[other] | self._blamed[other]:
                found |= {self.partners[other][n] for n in self._matched_near(other, node)}
        return found

    def changed_attributes(self, left: int) -> list[str]:
        ours, theirs = self._sides[0][left], self._sides[1][self.partners[0][left]]
        key = repr((describe(ours), describe(theirs)))  # networks repeat, and comparing is slow
        if key not in self._changes:
            self._changes[key] = [change.name for change in attribute_changes(ours, theirs)]
        return self._changes[key]

    def _matched_near(self, index: int, node: int) -> list[int]:
        """The node itself if it has a partner, and otherwise its producers that do."""
        partners = self.partners[index]
        near = [node] if node in partners else self._sides[index][node].producers
        return [each for each in near if each in partners]


def _with_copies(side: PlacedGraph, pairs: dict[int, int]) -> dict[int, int]:
    originals = enumerate(side.outline.original)
    return {node: pairs[original] for node, original in originals if original in pairs}
