"""What a placement and a step cost: the estimated time, and the MACs and weights that are added."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff import catalog
from partdiff.analysis.estimate import Estimate
from partdiff.analysis.figures import Figures
from partdiff.analysis.results import Report, SideReport
from partdiff.analysis.wording.english import count, duration, listing


def estimate_rows(report: Report) -> list[tuple[str, list[str]]]:
    """For the table of figures. There are none unless the user gave figures for the hardware."""
    estimates = [side.figures.estimate for side in report.sides]
    if not any(estimates):
        return []
    parts = {
        "estimated time": "total",
        "of it compute": "compute",
        "of it transfer": "transfer",
        "of it launches": "launches",
        "estimate, host alone": "host_alone",
    }
    return [
        (title, [time_of(each, part) if each else "-" for each in estimates])
        for title, part in parts.items()
    ]


def estimate_captions(report: Report) -> list[str]:
    sides = [side for side in report.sides if side.figures.estimate]
    if not sides:
        return []
    told = ["Times are estimates from your device's figures. Nothing was measured."]
    return told + [each for side in sides for each in _verdicts(side, named=len(report.sides) > 1)]


def region_balances(side: SideReport) -> list[str]:
    """For each region, the estimated time that it saves or loses. Empty without an estimate."""
    estimate = side.figures.estimate
    regions = estimate.regions if estimate and estimate.complete else []
    nets = [each.saves - each.costs for each in regions]
    return [f"{'loses' if net < 0 else 'saves'} {duration(abs(net))}" for net in nets]


def estimated(figures: Figures) -> str:
    """Such as "an estimated 4 ms (compute 1 ms, transfer 2 ms, launches 1 ms)", or nothing."""
    estimate = figures.estimate
    if estimate is None:
        return ""
    parts = (f"{part} {time_of(estimate, part)}" for part in ("compute", "transfer", "launches"))
    return f"an estimated {time_of(estimate, 'total')} ({', '.join(parts)})"


def addition(side: SideReport, before: Figures, after: Figures, flags: Sequence[str]) -> str:
    """Such as "adds 9,216 MACs (2.1%) and no weights". Empty unless a flag rewrites for a limit."""
    if before.status != "ok" or not any(_meets_a_limit(side, flag) for flag in flags):
        return ""
    told = []
    for noun, whole, now in (
        ("MACs", before.macs.total, after.macs.total),
        ("weights", before.weights, after.weights),
    ):
        added = now - whole
        if added <= 0:
            told.append(f"no {noun}")
        elif not whole:
            told.append(f"{added:,} {noun}")
        else:
            share = f"{added / whole:.1%}" if 1000 * added >= whole else "<0.1%"
            told.append(f"{added:,} {noun} ({share})")
    return f"adds {' and '.join(told)}"


def _meets_a_limit(side: SideReport, flag: str) -> bool:
    name, _ = catalog.split_step(flag.strip("'").removeprefix("--before="))
    rewrite = catalog.rewrites(side.snapshot.settings.engine).get(name)
    return rewrite is not None and rewrite.within_limits is not None


def time_of(estimate: Estimate, part: str) -> str:
    """One of an estimate's attributes, in words."""
    is_bound = not estimate.complete and part not in ("transfer", "launches")
    return duration(getattr(estimate, part)) + (" or more" if is_bound else "")


def _verdicts(side: SideReport, named: bool) -> list[str]:
    estimate = side.figures.estimate
    assert estimate is not None
    if not estimate.complete:
        return []  # a region that seems to lose may hold the work that was left out
    opening, told = f"By the estimate for {side.label}," if named else "By the estimate,", []
    if estimate.regions and estimate.total > estimate.host_alone:
        told.append(f"{opening} the host alone is faster.")
    numbers = [at + 1 for at in estimate.losing_regions]
    if len(numbers) == 1:
        told.append(f"{opening} region {numbers[0]} costs more than it saves.")
    elif numbers:
        which = _as_ranges(numbers)
        told.append(f"{opening} {count(len(numbers), 'region')} cost more than they save: {which}.")
    return told


def _as_ranges(numbers: list[int]) -> str:
    """Such as "1-3 and 7"."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    ranges = [f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True)]
    return listing(ranges, len(ranges))
