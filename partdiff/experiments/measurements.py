"""The two ways of taking a root cause away in a trial: its remedy, or assumed support."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from partdiff.analysis.causes import cause_of
from partdiff.analysis.compare.judge import judge
from partdiff.analysis.fixes.outcomes import cleared, gain
from partdiff.analysis.fixes.proposals import own_remedy
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Gain, Proof
from partdiff.experiments.trial_kinds import Assumption
from partdiff.experiments.trials import Trials
from partdiff.snapshot import Node

# The share of a finding's operators that a trial must clear, for the finding to count as gone.
ALL, HALF, ANY = 1.0, 0.5, 0.01


@dataclass(frozen=True)
class Measurement:
    """A trial in which a root cause was gone, and what that won."""

    trial: PlacedGraph
    proof: Proof
    gain: Gain
    conclusive: bool
    """Whether the trial did nothing but take this cause away, so what else vanished followed it."""


Measurements = Mapping[str, Measurement]
"""By the id of the root cause."""


def measure_remedy(trials: Trials, root: Finding) -> Measurement | None:
    """None unless the cause's own remedy takes it away, and does no harm."""
    side, change = trials.baseline, own_remedy(trials.changes, root)
    trial = trials.placement(change) if change else None
    if trial is None or judge(trial.figures, side.figures) < 0:
        return None
    removable = cause_of(root).removable
    if cleared_in(trials, root, trial) < (HALF if removable else ALL):
        return None
    return Measurement(trial, "remedy", gain(side, trial), conclusive=removable)


def measure_support(
    trials: Trials, roots: Sequence[Finding], findings: Sequence[Finding]
) -> Measurement | None:
    """None unless assuming support for these causes gets one of their operators offloaded.

    The gain is what that adds to the fix.
    """
    assumption, start = (
        assumption_for(trials, roots, findings),
        trials.with_steps(trials.plan_steps),
    )
    if assumption.numbers and not trials.may_gain(assumption):
        return Measurement(start, "assumed-support", Gain(0, 0, 0, 0), conclusive=False)
    trial = trials.placement(assumption) if assumption.numbers else None
    if trial is None:
        return None
    if all(n.region is None for n in trial.graph.nodes if n.judged_as in assumption.numbers):
        return None
    return Measurement(
        trial, "assumed-support", gain(trials.baseline, trial, start), conclusive=True
    )


def assumption_for(
    trials: Trials, roots: Sequence[Finding], findings: Sequence[Finding]
) -> Assumption:
    """Support for these causes, on top of the fix."""
    return trials.assuming(
        assumed_nodes(trials, roots, findings), trials.baseline, trials.plan_steps
    )


def assumed_nodes(
    trials: Trials, roots: Sequence[Finding], findings: Sequence[Finding]
) -> list[Node]:
    """These causes' operators, and what is refused for their sake.

    A cause gains nothing until all of that is taken.
    """
    ids = {root.id for root in roots}
    own = [f for f in findings if f.id in ids or (f.check and ids.intersection(f.caused_by))]
    return [trials.baseline[number] for finding in own for number in finding.node_ids]


def assumption_of_most(trials: Trials, findings: Sequence[Finding]) -> Assumption:
    """Support for every root that is not tested by its remedy."""
    roots = [root for root in roots_of(findings) if not prefers_remedy(trials, root, findings)]
    return assumption_for(trials, roots, findings)


def is_assumed(trials: Trials, finding: Finding, assumption: Assumption) -> bool:
    return not assumption.numbers.isdisjoint(assumption_for(trials, [finding], [finding]).numbers)


def prefers_remedy(trials: Trials, root: Finding, findings: Sequence[Finding]) -> bool:
    # Where regions do not merge, an assumed operator only gets a region to itself.
    if cause_of(root).removable or not trials.baseline.snapshot.merges_regions:
        return True
    return not assumption_for(trials, [root], findings).numbers


def cleared_in(trials: Trials, finding: Finding, trial: PlacedGraph) -> float:
    return cleared(finding, trials.baseline, trial, trials.findings(trial))


def roots_of(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.role == "root"]


def open_roots(findings: Sequence[Finding]) -> list[Finding]:
    """Those whose gain is not known yet."""
    return [root for root in roots_of(findings) if root.gain is None]
