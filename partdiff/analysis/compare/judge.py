"""Whether one placement of a model is better than another."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

from partdiff.analysis.compare.differences import differences, lags
from partdiff.analysis.compare.views import Comparison, View
from partdiff.analysis.figures import Figures
from partdiff.analysis.placed import PlacedGraph

# Starting a region costs something even if it moves few bytes. This is a weight, not a timing.
REGION_AS_BYTES = 16_384
# A rewrite that saves no region, and adds MACs, must save bytes in proportion. A weight too.
_MACS_AS_A_BYTE = 8
_SLIGHT_BYTES, _SLIGHT_HOST_OPS = 0.02, 0.1
_SLIGHT_TIME = 0.005

Cost = TypeVar("Cost", float, tuple[float, ...])


class _Costs(NamedTuple):
    """What a placement is ranked by, the weightiest first. Lower is better."""

    host_macs: int
    """Not the share that is offloaded, which a rewrite could raise by adding needless work."""
    transfers: int
    host_operators: int
    macs: int

    @property
    def major(self) -> tuple[int, int]:
        return self.host_macs, self.transfers


def effect(candidate: PlacedGraph, incumbent: PlacedGraph) -> int:
    """-1 if the gate would see a loss, 1 if the candidate is better, and otherwise 0.

    In a fix, a region that has no compute worth its transfers is neither a loss nor a gain.
    Where times are estimated, they alone decide, so that offloading less may be better.
    """
    if incumbent.ok and _half_offloaded(candidate) > _half_offloaded(incumbent):
        return -1  # a layer was split, and some of its parts are still past a limit
    if times := _times(candidate.figures, incumbent.figures):
        return lower_wins(*times)
    if not (candidate.ok and incumbent.ok):
        return judge(candidate.figures, incumbent.figures)
    comparison = Comparison(incumbent, candidate)
    found, trivial = differences(comparison), incumbent.trivial_regions
    on_host = {(node.op, *node.names) for node in incumbent.graph.nodes if node.region is None}
    for loss in found.losses:
        nodes = [candidate[number] for number in loss.node_ids]
        if loss.kind == "on-host" and all(n.names and (n.op, *n.names) in on_host for n in nodes):
            continue  # it was on the host before too, and only alignment gave it another partner
        were = [p.region for n in loss.node_ids for p in comparison.right.partners(candidate[n])]
        if loss.kind != "on-host" or not trivial.issuperset(were):
            return -1
    better = _costs(candidate.figures).major < _costs(incumbent.figures).major
    gains = bool(found.gains) and len(candidate.trivial_regions) <= len(trivial)
    return int(better or gains)


def lag(view: View) -> int:
    """In how many places the other side offloads or joins what this side does not."""
    return len(lags(view))


def judge(candidate: Figures, incumbent: Figures) -> int:
    """Ranks two placements by their totals: 1 if the candidate is first, -1 if second, or 0.

    The estimated time comes first, if there is one. Then come the MACs on the host. Then regions
    and boundary bytes count together, and last the operators on the host and the MACs in all.
    """
    if "ok" not in (candidate.status, incumbent.status):
        return 0
    if candidate.status != incumbent.status:
        return 1 if candidate.status == "ok" else -1
    times = _times(candidate, incumbent) or (0, 0)
    ours, theirs = _costs(candidate), _costs(incumbent)
    if len(candidate.regions) == len(incumbent.regions):
        added = round((ours.macs - theirs.macs) / _MACS_AS_A_BYTE)
        ours = ours._replace(transfers=ours.transfers + added)
    return lower_wins(*times) or lower_wins(ours, theirs)


def lower_wins(first: Cost, second: Cost) -> int:
    """1 if the first is lower, -1 if the second is, and 0 if they are equal."""
    if first == second:
        return 0
    return 1 if first < second else -1


def does_harm(candidate: Figures, incumbent: Figures) -> bool:
    """Worse in what is offloaded or transferred, and not merely in the host's spelling."""
    if times := _times(candidate, incumbent):
        return times[0] > times[1] and not is_slight(candidate, incumbent)
    same = (
        candidate.status == incumbent.status and _costs(candidate).major == _costs(incumbent).major
    )
    return judge(candidate, incumbent) < 0 and not same


def is_slight(first: Figures, second: Figures) -> bool:
    """Whether two placements are too close to be worth one more step in a fix."""
    if not first.status == second.status == "ok":
        return False
    if times := _times(first, second):
        return math.isclose(*times, rel_tol=_SLIGHT_TIME)
    ours, theirs = _costs(first), _costs(second)
    return (
        (ours.host_macs, ours.macs) == (theirs.host_macs, theirs.macs)
        and len(first.regions) == len(second.regions)
        and math.isclose(ours.transfers, theirs.transfers, rel_tol=_SLIGHT_BYTES)
        and math.isclose(ours.host_operators, theirs.host_operators, rel_tol=_SLIGHT_HOST_OPS)
    )


def _costs(figures: Figures) -> _Costs:
    transfers = figures.boundary_bytes + REGION_AS_BYTES * len(figures.regions)
    macs = figures.macs
    return _Costs(
        macs.total - macs.offloaded, transfers, sum(figures.host_ops.values()), macs.total
    )


def _half_offloaded(side: PlacedGraph) -> int:
    return sum(len(set(map(side.offloaded, parts))) > 1 for parts in side.outline.source_layers)


def _times(first: Figures, second: Figures) -> tuple[float, float] | None:
    """Their estimated times, if both have one that leaves nothing out."""
    ours, theirs = first.estimate, second.estimate
    if ours and theirs and ours.complete and theirs.complete:
        return ours.total, theirs.total
    return None
