"""Tests the hypotheses about one side, by partitioning its model again.

A hypothesis that the fix does not cure is tested in one of two ways: with its remedy applied, or
with the backend made to accept the operators that it blames. `check_hypotheses` lists the steps.
Each takes what earlier ones gave and returns something new, and none concludes anything from a
trial without a result.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.causes import CAUSES, NEED_FRAGMENTS, cause_of
from partdiff.analysis.compare.judge import effect
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.diagnosis.links import (
    clusters,
    with_true_roots,
)
from partdiff.analysis.explain import explain
from partdiff.analysis.fixes.changes import Change
from partdiff.analysis.fixes.ladder import Ladder
from partdiff.analysis.fixes.outcomes import gain
from partdiff.analysis.fixes.proposals import has_much_to_win, own_remedy
from partdiff.analysis.placed import attempt_of
from partdiff.analysis.repeats import between_layers
from partdiff.analysis.results import Explanation, Finding, Gain
from partdiff.analysis.wording.english import listing, reason_for
from partdiff.experiments.cures import with_cures
from partdiff.experiments.joint_gains import (
    as_one,
    credit_those_held_back,
    join_those_that_gain_only_together,
    likely_joint_trials,
)
from partdiff.experiments.measurements import (
    ALL,
    ANY,
    Measurements,
    assumption_for,
    assumption_of_most,
    cleared_in,
    is_assumed,
    measure_remedy,
    measure_support,
    open_roots,
    prefers_remedy,
    roots_of,
)
from partdiff.experiments.trial_kinds import Assumption
from partdiff.experiments.trials import Trials
from partdiff.snapshot import work

_MOST_UNMASKING_ROUNDS = 3


def check_hypotheses(trials: Trials, hypotheses: Explanation, plan: Ladder | None) -> Explanation:
    """The hypotheses as the trials left them: confirmed with a gain, relinked, or untested.

    `plan` is the best fix. The first two steps add what they learn to `trials.known`.
    """
    # These three settle which findings there are, so they come before any measurement.
    hypotheses = _drop_refuted(trials, hypotheses, plan)
    hypotheses = _add_masked(trials, hypotheses)
    findings = _join_parts_of_one_node(hypotheses.findings)

    if plan:
        findings = with_cures(trials, plan, findings)
        # Causes that only gain together with a step's are not cured, and are tried without it.
        if gain(trials.baseline, plan.placements[-1]).counts and trials.baseline.ok:
            trials.plan_steps = plan.steps
    _expect_suspects(trials, findings)
    findings = _without_the_slight(trials, findings, plan)
    trials.expect_promising(_first_ways(trials, findings), *likely_joint_trials(trials, findings))
    measured = _measure_each_root(trials, findings)

    # A root that is really a consequence must not be joined to another, or given credit.
    findings, measured = _trace_to_other_roots(trials, findings, measured)
    findings, measured = join_those_that_gain_only_together(trials, findings, measured)
    measured = credit_those_held_back(trials, findings, measured)

    # The roots are final now.
    findings = _check_consequences(trials, findings, measured)
    findings = _add_suspects_that_prove_guilty(trials, findings)

    findings = [_judged(trials, each, findings, measured) for each in findings]
    findings = [_with_missing_results(trials, each, findings) for each in findings]
    findings = with_true_roots(findings)
    return Explanation(findings, hypotheses.unexplained)


def _first_ways(trials: Trials, findings: Sequence[Finding]) -> list[Change | Assumption]:
    """The trial with which each root is measured first."""
    return [
        own_remedy(trials.changes, root)
        if prefers_remedy(trials, root, findings)
        else assumption_for(trials, [root], findings)
        for root in open_roots(findings)
    ]


def _drop_refuted(trials: Trials, hypotheses: Explanation, plan: Ladder | None) -> Explanation:
    """Drop each hypothesis whose remedy does not help, and explain its operators again."""
    refuted: set[tuple[str, int]] = set()
    for root in roots_of(hypotheses.findings):
        when = cause_of(root).refutable
        if when == "never" or (when == "without a reference" and trials.reference):
            continue
        remedy = own_remedy(trials.changes, root)
        if not remedy or (plan and remedy <= plan.change):
            continue
        if trials.shorter and remedy not in trials.changed:
            helps = trials.is_promising(remedy)
        else:
            helps = measure_remedy(trials, root) is not None
        if not helps and not trials.gave_no_result(remedy):
            refuted.update((root.code, node) for node in root.node_ids)
    if not refuted:
        return hypotheses
    trials.known = replace(trials.known, refuted=frozenset(refuted))
    return _explain_again(trials)


def _add_masked(trials: Trials, hypotheses: Explanation) -> Explanation:
    """Add the operators that would cut the region once the known causes are gone.

    A diff explains only what differs, and such an operator may not differ yet.
    """
    if trials.reference is None:
        return hypotheses
    for _ in range(_MOST_UNMASKING_ROUNDS):
        masked = _masked_operators(trials, hypotheses.findings) - trials.known.masked
        if not masked:
            break
        trials.known = replace(trials.known, masked=trials.known.masked | masked)
        hypotheses = _explain_again(trials)
    return hypotheses


def _masked_operators(trials: Trials, findings: Sequence[Finding]) -> set[int]:
    """By `Node.judged_as`: those that are blamed only after the known causes are assumed away."""
    if all(prefers_remedy(trials, root, findings) for root in roots_of(findings)):
        return set()
    trial = trials.placement(assumption_of_most(trials, findings))
    if trial is None:
        return set()
    judged = (finding for finding in findings if finding.check)
    known = {trials.baseline[n].judged_as for finding in judged for n in finding.node_ids}
    blamed = [trial[n] for root in roots_of(trials.findings(trial)) for n in root.node_ids]
    refused = {node.judged_as for node in blamed if not trial.supported(node)}
    return {number for number in refused - known if number is not None}


def _join_parts_of_one_node(findings: list[Finding]) -> list[Finding]:
    """Make one finding of those about fragments that an importer made of one node of the file."""
    local = [root for root in roots_of(findings) if root.fragments]
    for parts in clusters(local, lambda a, b: not set(a.nodes).isdisjoint(b.nodes)):
        findings, _ = as_one(findings, parts, "")
    return findings


def _without_the_slight(
    trials: Trials, findings: list[Finding], plan: Ladder | None
) -> list[Finding]:
    """Try in one run all the roots that are unlikely to gain. If that gains nothing, none does."""
    slight = _slight_roots(trials, findings)
    if not (slight and trials.shorter):
        return findings
    leaves_nothing = plan is not None and not has_much_to_win(plan.placements[-1])
    if leaves_nothing or not trials.may_gain(assumption_for(trials, slight, findings)):
        return _as_advice(findings, slight)
    return findings


def _as_advice(findings: list[Finding], roots: Sequence[Finding]) -> list[Finding]:
    """These roots, and whatever follows from them alone, cost the placement nothing."""
    ids = {root.id for root in roots}

    def changed(finding: Finding) -> Finding:
        rest = [each for each in finding.caused_by if each not in ids]
        is_advice = finding.id in ids or (finding.caused_by and not rest)
        return replace(finding, role="advice" if is_advice else finding.role, caused_by=rest)

    return list(map(changed, findings))


def _slight_roots(trials: Trials, findings: Sequence[Finding]) -> list[Finding]:
    """For a model by itself, those that strand no heavy work and stand between no two regions."""
    side = trials.baseline
    if trials.reference or not side.ok:
        return []
    between: set[int] = set()
    if side.snapshot.merges_regions:
        between = between_layers(side.graph)

    def is_slight(root: Finding) -> bool:
        own = [each for each in findings if each is root or root.id in each.caused_by]
        nodes = [side[number] for each in own for number in each.node_ids]
        return not any(node.id in between or work.is_heavy_on_host(node) for node in nodes)

    assumable = (r for r in open_roots(findings) if assumption_for(trials, [r], findings).numbers)
    return list(filter(is_slight, assumable))


def _measure_each_root(trials: Trials, findings: Sequence[Finding]) -> Measurements:
    """Take each root cause away alone. The second way is tried only if the first shows no gain."""
    measured = {}
    for root in open_roots(findings):
        remedy_first = prefers_remedy(trials, root, findings)
        for by_remedy in (remedy_first, not remedy_first):
            if by_remedy:
                found = measure_remedy(trials, root)
            else:
                found = measure_support(trials, [root], findings)
            if found:
                measured[root.id] = found
                if by_remedy or found.gain.counts:
                    break
    return measured


def _trace_to_other_roots(
    trials: Trials, findings: list[Finding], measured: Measurements
) -> tuple[list[Finding], Measurements]:
    """Make a consequence of each root that goes away with the remedy of another."""
    traced, remaining = [], dict(measured)
    for finding in findings:
        if source := _root_behind(trials, finding, findings):
            remaining.pop(finding.id, None)
            finding = replace(finding, role="consequence", caused_by=[source.id], proof="remedy")
        traced.append(finding)
    return traced, remaining


def _root_behind(trials: Trials, finding: Finding, findings: Sequence[Finding]) -> Finding | None:
    """What a pass made, or what both files have alike, may go away with another cause."""

    def is_made_by_passes(each: Finding) -> bool:
        nodes = [trials.baseline[node] for node in each.node_ids]
        return bool(nodes) and all(node.origin is None and not node.names for node in nodes)

    if finding.role != "root" or finding.gain or finding.fragments:
        return None
    for root in open_roots(findings):
        if root.fragments or (is_made_by_passes(finding) and not is_made_by_passes(root)):
            found = measure_remedy(trials, root)
            if found and cleared_in(trials, finding, found.trial) == ALL:
                return root
    return None


def _check_consequences(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> list[Finding]:
    """A consequence that no one root clears is tried without any root. If it stays, it is none."""

    def checked(finding: Finding) -> Finding:
        roots = [root for root in roots_of(findings) if root.id in finding.caused_by]
        if finding.proof or not roots:
            return finding
        own_trials = [measured[root.id].trial for root in roots if root.id in measured]
        if any(cleared_in(trials, finding, trial) for trial in own_trials):
            return finding
        if is_assumed(trials, finding, assumption_for(trials, roots, findings)):
            return finding
        without_any = measure_support(trials, roots_of(findings), findings)
        if without_any is None or not without_any.conclusive:
            return finding
        if cleared_in(trials, finding, without_any.trial):
            return replace(finding, proof="assumed-with-others")
        if cause_of(finding).outlasts_assumptions:
            return finding
        return replace(finding, role="advice", caused_by=[])

    return list(map(checked, findings))


def _suspects(trials: Trials, findings: Sequence[Finding]) -> list[Finding]:
    """The causes that the graph alone does not show.

    In a diff, the other side shows what matters, so this is only for a model by itself.
    """
    if trials.reference or not roots_of(findings):
        return []
    codes, diagnosis = {finding.code for finding in findings}, Diagnosis(trials.baseline)
    suspects = (cause.suspect(diagnosis) for cause in CAUSES if cause.code not in codes)
    return [replace(each, id=each.code) for each in suspects if each]


def _expect_suspects(trials: Trials, findings: Sequence[Finding]) -> None:
    """They are tried last, and need no other result, so they can fill a spare core's pauses."""
    if suspects := _suspects(trials, findings):
        first = trials.on_one_repeat() or trials
        first.expect_later(frozenset(each.remedies) for each in suspects)


def _add_suspects_that_prove_guilty(trials: Trials, findings: list[Finding]) -> list[Finding]:
    """Add each suspect whose remedy helps."""
    side, proven = trials.baseline, []
    for suspect in _suspects(trials, findings):
        trial = trials.placement(frozenset(suspect.remedies))
        if trial and effect(trial, side) > 0:
            proven.append(replace(suspect, gain=gain(side, trial), proof="remedy"))
    return proven + findings


def _judged(
    trials: Trials, finding: Finding, findings: Sequence[Finding], measured: Measurements
) -> Finding:
    """The finding with its own gain or, if it went away with other roots, as their consequence."""
    if finding.role == "advice" or finding.gain or finding.proof == "remedy":
        return finding
    by_id = {each.id: each for each in findings}

    def went_away_with(root: Finding) -> bool:
        found = measured[root.id]
        if root.id == finding.id or not (found.conclusive or root.id in finding.caused_by):
            return False
        # An operator that the trial itself assumed away shows nothing by going.
        assumption = assumption_for(trials, [root], findings)
        if found.proof != "remedy" and is_assumed(trials, finding, assumption):
            return False
        return cleared_in(trials, finding, found.trial) >= (ALL if finding.role == "root" else ANY)

    causes = [root for root in measured if went_away_with(by_id[root])]
    own = measured.get(finding.id)
    # Two causes that one remedy takes away do not follow from each other.
    mutual = own and any(cleared_in(trials, by_id[root], own.trial) == ALL for root in causes)
    if causes and not mutual:
        proof = measured[causes[0]].proof
        return replace(finding, role="consequence", caused_by=causes, proof=proof)
    if own:
        return replace(finding, gain=own.gain, proof=own.proof)
    if finding.role != "root":
        return finding
    notes = _why_support_fails(trials, finding, findings)
    if notes and not any(work.is_heavy_on_host(trials.baseline[n]) for n in finding.node_ids):
        finding = replace(finding, gain=Gain(0, 0, 0, 0), proof="assumed-support")
    return replace(finding, notes=[*finding.notes, *notes])


def _why_support_fails(trials: Trials, root: Finding, findings: Sequence[Finding]) -> list[str]:
    """A note, if the backend would accept the operators and then give their region up."""
    assumption = assumption_for(trials, [root], findings)
    trial = trials.placement(assumption) if trials.may_gain(assumption) else None
    for node in trial.graph.nodes if trial else ():
        if node.judged_as in assumption.numbers and (dropped := attempt_of(node, "accepted")):
            return [f"even if it were supported, {reason_for(dropped)}"]
    return []


def _with_missing_results(trials: Trials, finding: Finding, findings: Sequence[Finding]) -> Finding:
    """Note the experiments that the finding needed, and that gave no result."""
    if finding.role == "advice":
        return finding
    awaits = list(trials.known.missing) if finding.code in NEED_FRAGMENTS else []
    assumption, remedy = (
        assumption_for(trials, [finding], findings),
        own_remedy(trials.changes, finding),
    )
    if not finding.proof and (trials.gave_no_result(assumption) or trials.gave_no_result(remedy)):
        awaits.append("its trial")
    if not awaits:
        return finding
    note = f"not confirmed, since {listing(awaits)} gave no result"
    return replace(finding, awaits=awaits, notes=[*finding.notes, note])


def _explain_again(trials: Trials) -> Explanation:
    return explain(trials.baseline, trials.view(trials.baseline), trials.known)
