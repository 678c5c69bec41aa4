"""The order in which a report gives its findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.causes import different_models
from partdiff.analysis.compare.judge import judge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.snapshot import work

_ROLES = ("root", "consequence", "advice")


def ranked(findings: Sequence[Finding], sides: Sequence[PlacedGraph]) -> list[Finding]:
    """The findings in the order of a report, and numbered in that order."""
    return numbered(in_order(findings, sides))


def in_order(findings: Sequence[Finding], sides: Sequence[PlacedGraph]) -> list[Finding]:
    """Root causes first, the worse side's before the other's, the largest gain first."""
    by_name = {side.name: side for side in sides}
    ahead = {one.name: any(judge(one.figures, s.figures) > 0 for s in sides) for one in sides}

    def rank(finding: Finding) -> tuple[int, ...]:
        worth = _worth(finding, by_name[finding.side])
        group = _ROLES.index(finding.role), ahead[finding.side]
        # Causes that one step cures share its gain. The one that strands most comes first.
        on_host = sum(by_name[finding.side][n].region is None for n in finding.node_ids)
        # That a layer is new says less than the rule that refuses it.
        is_vague = finding.code == different_models.CAUSE.code
        return *group, *(-each for each in worth), is_vague, -on_host, -len(finding.node_ids)

    return sorted(findings, key=rank)


def numbered(ordered: Sequence[Finding]) -> list[Finding]:
    """The findings with the ids f1, f2 and so on."""
    new_ids = {finding.id: f"f{number}" for number, finding in enumerate(ordered, 1)}
    result = []
    for each in ordered:
        roots = [new for old, new in new_ids.items() if old in each.caused_by]
        result.append(replace(each, id=new_ids[each.id], caused_by=roots))
    return result


def _worth(finding: Finding, side: PlacedGraph) -> tuple[int, int, int, int]:
    """MACs, layers, regions and bytes: as measured or, failing that, the MACs that it strands."""
    gain = finding.gain
    if gain is None:
        on_host = [side[n] for n in finding.node_ids if work.is_heavy_on_host(side[n])]
        return sum(work.macs(node) or 0 for node in on_host), 0, 0, 0
    # On some backends each operator that is taken adds a region, which makes no cause smaller.
    return gain.macs, gain.layers, max(gain.regions, 0), max(gain.boundary_bytes, 0)
