"""Whether one placement of a model is better than another."""

from __future__ import annotations

from partdiff.analysis.figures import Figures

# Starting a region costs something even if it moves few bytes. This is a weight, not a timing.
REGION_AS_BYTES = 16_384


def judge(candidate: Figures, incumbent: Figures) -> int:
    """1 if the candidate is better, -1 if it is worse, 0 if there is nothing between them.

    MACs come first. Then regions and boundary bytes count together, and last the operators that
    are left on the host.
    """
    if "ok" not in (candidate.status, incumbent.status):
        return 0
    if candidate.status != incumbent.status:
        return 1 if candidate.status == "ok" else -1
    ours, theirs = _costs(candidate), _costs(incumbent)
    return (ours < theirs) - (ours > theirs)


def _costs(figures: Figures) -> tuple[float, int, int]:
    transfers = figures.boundary_bytes + REGION_AS_BYTES * len(figures.regions)
    share = figures.macs.offloaded / max(figures.macs.total, 1)
    return -share, transfers, sum(figures.host_ops.values())
