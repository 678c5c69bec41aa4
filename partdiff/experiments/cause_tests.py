"""Tests the hypotheses about one side, by partitioning its model again.

A hypothesis is tested in one of two ways: with its remedy applied, or with the backend made to
accept the operators that it blames. `check_hypotheses` lists the steps. Each takes what earlier
ones gave and returns something new, and none concludes anything from a trial without a result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from partdiff.analysis.causes import CAUSES, NEED_FRAGMENTS, cause_of
from partdiff.analysis.compare.judge import effect, judge
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.diagnosis.links import (
    clusters,
    host_stretch,
    joined,
    with_idle_tails_as_advice,
    with_true_roots,
)
from partdiff.analysis.explain import explain
from partdiff.analysis.fixes.changes import Change, merged
from partdiff.analysis.fixes.outcomes import cleared, gain
from partdiff.analysis.placed import PlacedGraph, attempt_of
from partdiff.analysis.results import Explanation, Finding, Gain, Proof
from partdiff.analysis.wording.english import listing, reason_for
from partdiff.experiments.trials import NOTHING, Assumption, Trial, Trials
from partdiff.snapshot import Step

_MOST_UNMASKING_ROUNDS = 3
# The share of a finding's operators that a trial must clear, for the finding to count as gone.
_ALL, _HALF, _ANY = 1.0, 0.5, 0.01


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


def check_hypotheses(trials: Trials, hypotheses: Explanation) -> Explanation:
    """The hypotheses as the trials left them: confirmed with a gain, relinked, or untested.

    The first two steps add what they learn to `trials.known`.
    """
    # These three settle which findings there are, so they come before any measurement.
    hypotheses = _drop_refuted(trials, hypotheses)
    hypotheses = _add_masked(trials, hypotheses)
    findings = _join_parts_of_one_node(hypotheses.findings)

    measured = _measure_each_root(trials, findings)

    # A root that is really a consequence must not be joined to another, or given credit.
    findings, measured = _trace_to_other_roots(trials, findings, measured)
    findings, measured = _join_those_that_gain_only_together(trials, findings, measured)
    measured = _credit_those_held_back(trials, findings, measured)

    # The roots are final now.
    findings = _check_consequences(trials, findings, measured)
    findings = _add_suspects_that_prove_guilty(trials, findings)

    findings = [_judged(trials, each, findings, measured) for each in findings]
    findings = [_with_missing_results(trials, each, findings) for each in findings]
    findings = with_true_roots(findings)
    if trials.reference is None:
        findings = with_idle_tails_as_advice(findings, trials.baseline)
    return Explanation(findings, hypotheses.unexplained)


def likely_trials(trials: Trials, findings: Sequence[Finding]) -> list[Trial]:
    """Those that `check_hypotheses` begins with, if no hypothesis is refuted."""
    likely: list[Trial] = []
    if trials.reference:
        likely.append(_assumption_of_most(trials, findings))
    for root in _roots(findings):
        if _prefers_remedy(trials, root, findings):
            likely.append(_remedy(trials, root))
        else:
            likely.append(_assumption(trials, [root], findings))
    return likely


def _drop_refuted(trials: Trials, hypotheses: Explanation) -> Explanation:
    """Drop each hypothesis whose remedy does not help, and explain its operators again."""
    refuted: set[tuple[str, int]] = set()
    for root in _roots(hypotheses.findings):
        when = cause_of(root).refutable
        if when == "never" or (when == "without a reference" and trials.reference):
            continue
        remedy = _remedy(trials, root)
        if remedy and not _measure_remedy(trials, root) and not trials.gave_no_result(remedy):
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
    if all(_prefers_remedy(trials, root, findings) for root in _roots(findings)):
        return set()
    trial = trials.placement(_assumption_of_most(trials, findings))
    if trial is None:
        return set()
    judged = (finding for finding in findings if finding.check)
    known = {trials.baseline[n].judged_as for finding in judged for n in finding.node_ids}
    blamed = [trial[n] for root in _roots(trials.findings(trial)) for n in root.node_ids]
    refused = {node.judged_as for node in blamed if not trial.supported(node)}
    return {number for number in refused - known if number is not None}


def _join_parts_of_one_node(findings: list[Finding]) -> list[Finding]:
    """Make one finding of those about fragments that an importer made of one node of the file."""
    local = [root for root in _roots(findings) if root.fragments]
    for parts in clusters(local, lambda a, b: not set(a.nodes).isdisjoint(b.nodes)):
        findings, _ = _joined(findings, parts, "")
    return findings


def _measure_each_root(trials: Trials, findings: Sequence[Finding]) -> Measurements:
    """Take each root cause away alone. The second way is tried only if the first shows no gain."""
    measured = {}
    for root in _roots(findings):
        remedy_first = _prefers_remedy(trials, root, findings)
        for by_remedy in (remedy_first, not remedy_first):
            if by_remedy:
                found = _measure_remedy(trials, root)
            else:
                found = _measure_support(trials, [root], findings)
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

    if finding.role != "root" or finding.fragments:
        return None
    for root in _roots(findings):
        if root.fragments or (is_made_by_passes(finding) and not is_made_by_passes(root)):
            found = _measure_remedy(trials, root)
            if found and _cleared(trials, finding, found.trial) == _ALL:
                return root
    return None


def _join_those_that_gain_only_together(
    trials: Trials, findings: list[Finding], measured: Measurements
) -> tuple[list[Finding], Measurements]:
    """Make one cause of neighbours on the host that gain nothing alone, and something together."""
    side, updated = trials.baseline, dict(measured)
    if not side.snapshot.merges_regions:
        return findings, measured
    idle = _idle_roots(trials, findings, measured)
    near = {root.id: host_stretch(side, root.node_ids, dropped=False) for root in idle}
    for parts in clusters(idle, lambda a, b: not near[a.id].isdisjoint(b.node_ids)):
        together = _measure_support(trials, parts, findings)
        if together and together.gain.counts:
            remark = "Supporting just one of these gains nothing."
            findings, kept = _joined(findings, parts, remark)
            for part in parts:
                if part.id != kept:
                    updated.pop(part.id, None)
            updated[kept] = together
    return findings, updated


def _credit_those_held_back(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> Measurements:
    """Give a root that gains nothing alone what it adds to all the others.

    Where only the largest region is kept, a cut may matter only once another is gone.
    """
    roots = [root for root in _roots(findings) if _assumption(trials, [root], findings).numbers]
    if len(roots) < 2 or not trials.baseline.snapshot.merges_regions:
        return measured
    credited = dict(measured)
    for root in _idle_roots(trials, findings, measured):
        with_it = _measure_support(trials, roots, findings)
        others = [each for each in roots if each is not root]
        without_it = trials.placement(_assumption(trials, others, findings))
        if with_it and without_it and (won := gain(without_it, with_it.trial)).counts:
            credited[root.id] = Measurement(with_it.trial, "assumed-with-others", won, False)
    return credited


def _check_consequences(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> list[Finding]:
    """A consequence that no one root clears is tried without any root. If it stays, it is none."""

    def checked(finding: Finding) -> Finding:
        roots = [root for root in _roots(findings) if root.id in finding.caused_by]
        if finding.proof or not roots:
            return finding
        own_trials = [measured[root.id].trial for root in roots if root.id in measured]
        if any(_cleared(trials, finding, trial) for trial in own_trials):
            return finding
        if _is_assumed(trials, finding, _assumption(trials, roots, findings)):
            return finding
        without_any = _measure_support(trials, _roots(findings), findings)
        if without_any is None:
            return finding
        if _cleared(trials, finding, without_any.trial):
            return replace(finding, proof="assumed-with-others")
        if cause_of(finding).outlasts_assumptions:
            return finding
        return replace(finding, role="advice", caused_by=[])

    return list(map(checked, findings))


def _add_suspects_that_prove_guilty(trials: Trials, findings: list[Finding]) -> list[Finding]:
    """Add each cause that the graph alone does not show, if its remedy helps.

    In a diff, the other side shows what matters, so this is only for a model by itself.
    """
    if trials.reference or not _roots(findings):
        return findings
    side, proven = trials.baseline, []
    for cause in CAUSES:
        if any(finding.code == cause.code for finding in findings):
            continue
        suspect = cause.suspect(Diagnosis(side))
        trial = trials.placement(frozenset(suspect.remedies)) if suspect else None
        if suspect and trial and effect(trial, side) > 0:
            proven.append(replace(suspect, id=cause.code, gain=gain(side, trial), proof="remedy"))
    return proven + findings


def _judged(
    trials: Trials, finding: Finding, findings: Sequence[Finding], measured: Measurements
) -> Finding:
    """The finding with its own gain or, if it went away with other roots, as their consequence."""
    if finding.role == "advice" or finding.gain:
        return finding
    by_id = {each.id: each for each in findings}

    def went_away_with(root: Finding) -> bool:
        found = measured[root.id]
        if root.id == finding.id or not (found.conclusive or root.id in finding.caused_by):
            return False
        # An operator that the trial itself assumed away shows nothing by going.
        assumption = _assumption(trials, [root], findings)
        if found.proof != "remedy" and _is_assumed(trials, finding, assumption):
            return False
        return _cleared(trials, finding, found.trial) >= (_ALL if finding.role == "root" else _ANY)

    causes = [root for root in measured if went_away_with(by_id[root])]
    own = measured.get(finding.id)
    # Two causes that one remedy takes away do not follow from each other.
    mutual = own and any(_cleared(trials, by_id[root], own.trial) == _ALL for root in causes)
    if causes and not mutual:
        proof = measured[causes[0]].proof
        return replace(finding, role="consequence", caused_by=causes, proof=proof)
    if own:
        return replace(finding, gain=own.gain, proof=own.proof)
    if finding.role != "root":
        return finding
    return replace(finding, notes=[*finding.notes, *_why_support_fails(trials, finding, findings)])


def _why_support_fails(trials: Trials, root: Finding, findings: Sequence[Finding]) -> list[str]:
    """A note, if the backend would accept the operators and then give their region up."""
    assumption = _assumption(trials, [root], findings)
    trial = trials.placement(assumption)
    for node in trial.graph.nodes if trial else ():
        if node.judged_as in assumption.numbers and (dropped := attempt_of(node, "accepted")):
            return [f"even if it were supported, {reason_for(dropped)}"]
    return []


def _with_missing_results(trials: Trials, finding: Finding, findings: Sequence[Finding]) -> Finding:
    """Note the experiments that the finding needed, and that gave no result."""
    if finding.role == "advice":
        return finding
    awaits = list(trials.known.missing) if finding.code in NEED_FRAGMENTS else []
    assumption, remedy = _assumption(trials, [finding], findings), _remedy(trials, finding)
    if not finding.proof and (trials.gave_no_result(assumption) or trials.gave_no_result(remedy)):
        awaits.append("its trial")
    if not awaits:
        return finding
    note = f"not confirmed, since {listing(awaits)} gave no result"
    return replace(finding, awaits=awaits, notes=[*finding.notes, note])


def _measure_remedy(trials: Trials, root: Finding) -> Measurement | None:
    """None unless the cause's own remedy takes it away, and does no harm."""
    side, change = trials.baseline, _remedy(trials, root)
    trial = trials.placement(change) if change else None
    if trial is None or judge(trial.figures, side.figures) < 0:
        return None
    removable = cause_of(root).removable
    if _cleared(trials, root, trial) < (_HALF if removable else _ALL):
        return None
    return Measurement(trial, "remedy", gain(side, trial), conclusive=removable)


def _measure_support(
    trials: Trials, roots: Sequence[Finding], findings: Sequence[Finding]
) -> Measurement | None:
    """None unless assuming support for these causes gets one of their operators offloaded."""
    assumption = _assumption(trials, roots, findings)
    trial = trials.placement(assumption) if assumption.numbers else None
    if trial is None:
        return None
    if all(n.region is None for n in trial.graph.nodes if n.judged_as in assumption.numbers):
        return None
    return Measurement(trial, "assumed-support", gain(trials.baseline, trial), conclusive=True)


def _remedy(trials: Trials, root: Finding) -> Change:
    """The first remedy, which is the cause's own, with all other steps of its kind."""
    possible = [each for each in root.remedies if trials.changes.possible(each)]
    if possible and isinstance(first := possible[0], Step):
        alike = [each for each in possible if isinstance(each, Step) and each.name == first.name]
        return merged(NOTHING, alike)
    return merged(NOTHING, possible[:1])


def _assumption(
    trials: Trials, roots: Sequence[Finding], findings: Sequence[Finding]
) -> Assumption:
    """Support for these causes' operators, and for what is refused for their sake.

    A cause gains nothing until all of that is taken.
    """
    side, ids = trials.baseline, {root.id for root in roots}
    numbers = set()
    for finding in findings:
        if finding.id in ids or (finding.check and ids.intersection(finding.caused_by)):
            for node in (side[number] for number in finding.node_ids):
                if node.judged_as is not None and not side.supported(node):
                    numbers.add(node.judged_as)
    return Assumption(frozenset(numbers))


def _assumption_of_most(trials: Trials, findings: Sequence[Finding]) -> Assumption:
    """Support for every root that is not tested by its remedy."""
    roots = [root for root in _roots(findings) if not _prefers_remedy(trials, root, findings)]
    return _assumption(trials, roots, findings)


def _is_assumed(trials: Trials, finding: Finding, assumption: Assumption) -> bool:
    return any(trials.baseline[n].judged_as in assumption.numbers for n in finding.node_ids)


def _prefers_remedy(trials: Trials, root: Finding, findings: Sequence[Finding]) -> bool:
    # Where regions do not merge, an assumed operator only gets a region to itself.
    if cause_of(root).removable or not trials.baseline.snapshot.merges_regions:
        return True
    return not _assumption(trials, [root], findings).numbers


def _idle_roots(
    trials: Trials, findings: Sequence[Finding], measured: Measurements
) -> list[Finding]:
    """The roots that were assumed away alone, and won nothing by it."""
    idle = []
    for root in _roots(findings):
        assumption = _assumption(trials, [root], findings)
        gains = root.id in measured and measured[root.id].gain.counts
        if assumption.numbers and not gains and not trials.gave_no_result(assumption):
            idle.append(root)
    return idle


def _joined(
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


def _cleared(trials: Trials, finding: Finding, trial: PlacedGraph) -> float:
    return cleared(finding, trials.baseline, trial, trials.findings(trial))


def _explain_again(trials: Trials) -> Explanation:
    return explain(trials.baseline, trials.view(trials.baseline), trials.known)


def _roots(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.role == "root"]
