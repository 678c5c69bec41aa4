"""What a report says of a search: its plans as fixes, and what was tried in vain."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff.analysis.compare.judge import does_harm, effect, lag
from partdiff.analysis.fixes.changes import Change, is_rewrite
from partdiff.analysis.fixes.ladder import Ladder
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Fix, FixStatus, FixStep
from partdiff.experiments.cures import curing_step
from partdiff.experiments.trial_kinds import NOTHING
from partdiff.experiments.trials import Trials

_MOST_HARMFUL = 2
"""How many harmful steps a report lists."""


def fixes_of(trials: Trials, plans: Sequence[Ladder], findings: Sequence[Finding]) -> list[Fix]:
    return [*(_of_plan(trials, plan, findings) for plan in plans), *_rejected(trials, plans)]


def _of_plan(trials: Trials, plan: Ladder, findings: Sequence[Finding]) -> Fix:
    changes = trials.changes
    fix = _fix(trials, plan.steps, plan.placements[-1], plan.status)
    fix.numerics = plan.numerics
    if view := trials.view(plan.placements[-1]):
        fix.closes_gap = lag(view) == 0
    told = [each for each in findings if each.role != "advice" and plan.status != "worse"]
    cured_at = {each.id: curing_step(trials, plan, each) for each in told}
    fix.resolves = [each for each, at in cured_at.items() if at is not None]
    fix.steps = [
        FixStep(
            changes.summary(step),
            changes.flags(step),
            placed.figures,
            rewrites=any(map(is_rewrite, step)),
            resolves=[each for each, at in cured_at.items() if at == number],
        )
        for number, (step, placed) in enumerate(zip(plan.steps, plan.placements, strict=True))
    ]
    return fix


def _fix(trials: Trials, steps: Sequence[Change], placed: PlacedGraph, status: FixStatus) -> Fix:
    fix = trials.changes.fix(steps, status, placed.snapshot.prepare)
    fix.after, fix.placed = placed.figures, placed.graph if placed.ok else None
    return fix


def _rejected(trials: Trials, plans: Sequence[Ladder]) -> list[Fix]:
    """What did harm and, if nothing helped, the widest try that did no good."""
    fixes, ran, kept = [], trials.changed, [plan.change for plan in plans]
    harmful = {
        remedy: change
        for change in reversed(ran)
        for remedy in sorted(change)
        if change - {remedy} in ran and ran[change].ok
        if does_harm(ran[change].figures, ran[change - {remedy}].figures)
    }
    for remedy, change in list(harmful.items())[-_MOST_HARMFUL:]:
        if not any(remedy in each for each in kept) and change not in kept:
            fixes.append(_fix(trials, [change], ran[change], "worse"))
            if len(change) > 1:
                fixes[-1].summary = f"also {trials.changes.summary(frozenset([remedy]))}"
    widest = max(ran, key=len)
    # A run that crashed or timed out shows neither harm nor good. A note names it.
    ended = ran[widest].snapshot.status in ("ok", "failed", ran[NOTHING].snapshot.status)
    if widest and ended and not plans and not fixes:
        status: FixStatus = "worse" if effect(ran[widest], trials.baseline) < 0 else "no-effect"
        fixes.append(_fix(trials, [widest], ran[widest], status))
    return fixes
