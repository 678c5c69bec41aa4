"""The order in which a report gives its findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.compare.judge import judge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.snapshot import work

_ROLES = ("root", "consequence", "advice")


def ranked(findings: Sequence[Finding], sides: Sequence[PlacedGraph]) -> list[Finding]:
    """Root causes first, the worse side's before the other's, by gain; numbered in that order."""
    by_name = {side.name: side for side in sides}
    ahead = {one.name: any(judge(one.figures, s.figures) > 0 for s in sides) for one in sides}

    def rank(finding: Finding) -> tuple[int, ...]:
        side, gain = by_name[finding.side], finding.gain
        on_host = [side[n] for n in finding.node_ids if work.is_heavy_on_host(side[n])]
        macs = sum(work.macs(node) or 0 for node in on_host)
        worth = [gain.macs, gain.layers] if gain else [macs, 0]
        # Where regions do not merge, each operator that is taken adds one.
        merged = gain is not None and side.snapshot.merges_regions
        worth += [gain.regions, gain.boundary_bytes] if gain and merged else [0, 0]
        group = _ROLES.index(finding.role), ahead[finding.side]
        return *group, *(-each for each in worth), -len(finding.node_ids)

    ordered = sorted(findings, key=rank)
    ids = {finding.id: f"f{number}" for number, finding in enumerate(ordered, 1)}
    return [
        replace(each, id=ids[each.id], caused_by=[ids[i] for i in ids if i in each.caused_by])
        for each in ordered
    ]
