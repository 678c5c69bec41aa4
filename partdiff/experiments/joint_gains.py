"""Tests the causes that gain nothing alone, together with others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.causes import CAUSES, cause_of
from partdiff.analysis.diagnosis.links import (
    clusters,
    host_stretch,
    joined,
)
from partdiff.analysis.fixes.outcomes import gain
from partdiff.analysis.results import Finding
from partdiff.experiments.measurements import (
    Measurement,
    Measurements,
    assumption_for,
    measure_support,
    open_roots,
    roots_of,
)
from partdiff.experiments.trial_kinds import Assumption
from partdiff.experiments.trials import Trials


def likely_joint_trials(trials: Trials, findings: Sequence[Finding]) -> list[Assumption]:
    """On a large model, a spare core starts early on the run without any cause."""
    has_several = len(open_roots(findings)) > 1 and trials.baseline.snapshot.merges_regions
    if not (has_several and trials.shorter):
        return []
    return [assumption_for(trials, roots_of(findings), findings)]


def join_those_that_gain_only_together(
    trials: Trials, findings: list[Finding], measured: Measurements
) -> tuple[list[Finding], Measurements]:
    """Make one cause of neighbours on the host that gain nothing alone, and something together."""
    side, updated = trials.baseline, dict(measured)
    if not side.snapshot.merges_regions:
        return findings, measured
    idle = _idle_roots(trials, findings, measured)
    near = {root.id: host_stretch(side, root.node_ids, dropped=False) for root in idle}
    groups = list(clusters(idle, lambda a, b: not near[a.id].isdisjoint(b.node_ids)))
    if groups:  # the last is for the credit, which comes next
        wanted = [*groups, roots_of(findings)]
        trials.expect_promising([assumption_for(trials, each, findings) for each in wanted])
    for parts in groups:
        together = measure_support(trials, parts, findings)
        if together and together.gain.counts:
            remark = "Supporting just one of these gains nothing."
            findings, kept = as_one(findings, parts, remark)
            for part in parts:
                if part.id != kept:
                    updated.pop(part.id, None)
            updated[kept] = together
    return findings, updated


def credit_those_held_back(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> Measurements:
    """Give a root that gains nothing alone what it adds to all the others.

    Where only the largest region is kept, a cut may matter only once another is gone.
    """
    roots = [
        root for root in roots_of(findings) if assumption_for(trials, [root], findings).numbers
    ]
    if len(roots) < 2 or not trials.baseline.snapshot.merges_regions:
        return measured
    side, credited, idle = trials.baseline, dict(measured), _idle_roots(trials, findings, measured)
    without = {
        root.id: assumption_for(trials, [each for each in roots if each is not root], findings)
        for root in idle
    }
    everything = assumption_for(trials, roots, findings)
    gainful = assumption_for(trials, [root for root in roots if root.id not in without], findings)
    trials.expect_on_one_repeat([everything, *without.values()] if idle else [])
    idle = [root for root in idle if trials.may_gain(everything, without[root.id])]
    if trials.shorter and trials.plan_steps:
        # Beside a fix for a large model, they get no run each, and share what they add together.
        without = dict.fromkeys(without, gainful)
    trials.expect([everything, *(without[root.id] for root in idle)] if idle else [])
    for root in idle:
        with_it = measure_support(trials, roots, findings)
        without_it = trials.placement(without[root.id])
        if with_it and without_it and (won := gain(side, with_it.trial, without_it)).counts:
            credited[root.id] = Measurement(with_it.trial, "assumed-with-others", won, False)
    return credited


def _idle_roots(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> list[Finding]:
    """The roots that were assumed away alone, and won nothing by it."""
    idle = []
    for root in open_roots(findings):
        assumption = assumption_for(trials, [root], findings)
        gains = root.id in measured and measured[root.id].gain.counts
        if assumption.numbers and not gains and not trials.gave_no_result(assumption):
            idle.append(root)
    return idle


def as_one(
    findings: Sequence[Finding], parts: Sequence[Finding], remark: str
) -> tuple[list[Finding], str]:
    """The findings with `parts` made into one, and the id of that one."""
    causes = {part.id: cause_of(part) for part in parts}
    first, *rest = sorted(parts, key=lambda p: (causes[p.id].minor, CAUSES.index(causes[p.id])))
    gone = {part.id for part in rest}
    result = []
    for each in findings:
        if each.id == first.id:
            result.append(joined(first, rest, remark))
        elif each.id not in gone:
            caused_by = [first.id if root in gone else root for root in each.caused_by]
            result.append(replace(each, caused_by=caused_by))
    return result, first.id
