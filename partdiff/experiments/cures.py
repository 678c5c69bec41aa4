"""The causes that a fix takes away. Its steps confirm them, so they need no trial of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.causes import cause_of
from partdiff.analysis.fixes.changes import Change, is_rewrite
from partdiff.analysis.fixes.outcomes import cleared, gain
from partdiff.analysis.fixes.plan import Plan
from partdiff.analysis.results import Finding
from partdiff.experiments.trials import Trials


def curing_step(trials: Trials, plan: Plan, finding: Finding) -> int | None:
    """The step from which on the finding is gone. None if it is there after the last."""
    found = None
    for at, placed in reversed(list(enumerate(plan.placements))):
        if cleared(finding, trials.baseline, placed, trials.findings(placed)) < 1:
            break
        found = at
    return found


def with_cures(trials: Trials, plan: Plan, findings: Sequence[Finding]) -> list[Finding]:
    """Each root that a step cures has that step's gain, or follows from the root it was for."""
    roots = [each for each in findings if each.role == "root"]
    cured_at = {root.id: curing_step(trials, plan, root) for root in roots}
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
            share = cleared(each, trials.baseline, last, trials.findings(last))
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
