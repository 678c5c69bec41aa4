"""Splits a fix into steps, each run on top of those before it, with the largest gain first."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff.analysis.compare.judge import effect, judge
from partdiff.analysis.fixes.changes import Change
from partdiff.analysis.placed import PlacedGraph
from partdiff.experiments.fix_search import BIND
from partdiff.experiments.trials import Trials

_MOST_STEPS = 4
"""Each takes a run on the whole model. The last one holds all that is left."""


def steps_of(trials: Trials, change: Change) -> list[Change]:
    """The parts of a change in the best order. Those that gain only together make one step."""
    parts = trials.changes.parts(change)
    if len(parts) == 1:
        return parts

    def missed(part: Change) -> tuple[bool, tuple[float, ...]]:
        if BIND in part:  # every rewrite binds the weights, so this can only come first
            return True, ()
        return False, _gain(trials.with_change(change - part), trials.with_change(change))

    trials.expect(change - part for part in parts if BIND not in part)
    steps = descending(trials, sorted(parts, key=missed, reverse=True), may_reorder=True)
    if len(steps) > _MOST_STEPS:
        rest = _joined(steps[_MOST_STEPS - 1 :])
        steps = descending(trials, [*steps[: _MOST_STEPS - 1], rest])
    # Rewrites now run in the order of the steps, which need not suit them.
    if judge(trials.with_steps(steps).figures, trials.with_change(change).figures) < 0:
        return [change]
    return steps


def descending(trials: Trials, steps: Sequence[Change], may_reorder: bool = False) -> list[Change]:
    """The same change in steps that all help, and of which none gains more than the one before."""
    steps, tried, at = list(steps), {tuple(steps)}, 0
    while at + 1 < len(steps):
        if _descends(trials, steps, at):
            at += 1
            continue
        swapped = [*steps[:at], steps[at + 1], steps[at], *steps[at + 2 :]]
        may_swap = may_reorder and tuple(swapped) not in tried
        if may_swap and _descends(trials, swapped, at) and _helps(trials, swapped, at + 1):
            steps = swapped
            tried.add(tuple(steps))
        else:
            steps[at : at + 2] = [_joined(steps[at : at + 2])]
        at = max(at - 1, 0)
    return steps


def _descends(trials: Trials, steps: Sequence[Change], at: int) -> bool:
    """Whether this step may stand before the next. That one may yet be joined to a third."""
    is_last_pair = at + 2 == len(steps)
    if not _helps(trials, steps, at) or (is_last_pair and not _helps(trials, steps, at + 1)):
        return False
    before, between, after = (trials.with_steps(steps[:end]) for end in range(at, at + 3))
    return _gain(before, between) >= _gain(between, after)


def _helps(trials: Trials, steps: Sequence[Change], at: int) -> bool:
    before, after = trials.with_steps(steps[:at]), trials.with_steps(steps[: at + 1])
    return after.ok and effect(after, before) > 0


def _gain(before: PlacedGraph, after: PlacedGraph) -> tuple[float, ...]:
    return tuple(new - old for old, new in zip(_standing(before), _standing(after), strict=True))


def _standing(side: PlacedGraph) -> tuple[float, ...]:
    """What gains are compared by, the weightiest first. Higher is better."""
    figures = side.figures
    estimate = figures.estimate
    costs = (
        not side.ok,
        estimate.total if estimate and estimate.complete else 0,
        figures.macs.on_host,
        len(figures.regions) if side.snapshot.merges_regions else 0,
        figures.boundary_bytes,
        sum(figures.host_ops.values()),
    )
    return tuple(-each for each in costs)


def _joined(steps: Sequence[Change]) -> Change:
    return frozenset().union(*steps)
