"""The causes that a fix takes away. Its steps confirm them, so they need no trial of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.causes import cause_of
from partdiff.analysis.fixes.changes import Change, is_rewrite
from partdiff.analysis.fixes.ladder import Ladder
from partdiff.analysis.fixes.outcomes import gain
from partdiff.analysis.results import Finding
from partdiff.experiments.measurements import ALL, HALF, cleared_in, roots_of
from partdiff.experiments.trials import Trials


def curing_step(trials: Trials, plan: Ladder, finding: Finding, share: float = ALL) -> int | None:
    """The step from which on this share of the finding is gone. None if it is there at the end."""
    found = None
    for at, placed in reversed(list(enumerate(plan.placements))):
        if cleared_in(trials, finding, placed) < share:
            break
        found = at
    return found


def with_cures(trials: Trials, plan: Ladder, findings: Sequence[Finding]) -> list[Finding]:
    """Each root that a step cures has that step's gain, or follows from the root it was for."""

    def step_against(root: Finding) -> int | None:
        """Its own remedy confirms a cause even if a few operators stay, for another reason."""
        mostly = curing_step(trials, plan, root, HALF)
        if mostly is not None and plan.steps[mostly].intersection(root.remedies):
            return mostly
        return curing_step(trials, plan, root)

    roots = roots_of(findings)
    cured_at = {root.id: step_against(root) for root in roots}
    confirmed = {}
    for at, step in enumerate(plan.steps):
        cured = [root for root in roots if cured_at[root.id] == at]
        aims = _aims_of(step, cured)
        won = gain(trials.baseline, plan.placements[at], plan.placements[at - 1] if at else None)
        if not won.counts and trials.baseline.snapshot.merges_regions:
            continue  # these causes may still gain together with others, which only trials tell
        for root in cured:
            if aims and root not in aims:
                told = replace(root, role="consequence", caused_by=[each.id for each in aims])
            else:
                told = replace(root, gain=won)
            confirmed[root.id] = replace(told, proof="remedy")
    last, cured_roots = plan.placements[-1], set(confirmed)
    for each in findings:
        if causes := [root for root in each.caused_by if root in cured_roots]:
            share = cleared_in(trials, each, last)
            if share:
                causes = causes if share == 1 else each.caused_by
                confirmed[each.id] = replace(each, proof="remedy", caused_by=causes)
    return [confirmed.get(each.id, each) for each in findings]


def _aims_of(step: Change, cured: Sequence[Finding]) -> list[Finding]:
    """The roots whose remedies make up the step. None if it does more than they ask for."""
    asking = [root for root in cured if step.intersection(root.remedies)]
    exact = [root for root in asking if cause_of(root).removable or root.fragments]
    # A setting cures each cause for that cause's own reason.
    for roots in (exact, asking if all(map(is_rewrite, step)) else []):
        if step <= {remedy for root in roots for remedy in root.remedies}:
            return roots
    return []
