"""Tests each hypothesis by partitioning again: without the cause, or as if it were supported."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from functools import partial

from partdiff.analysis.causes import (
    CAUSES,
    NEED_FRAGMENTS,
    op_spelling,
    pass_skipped,
    redundant_op,
    region_dropped,
)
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
from partdiff.analysis.results import Finding, Gain, Proof, Unexplained
from partdiff.analysis.wording.english import listing, reason_for
from partdiff.experiments.trials import NOTHING, Assumption, OutOfTimeError, Trial, Trials
from partdiff.snapshot import Step

_REMOVABLE = {cause.code for cause in CAUSES if cause.removable}
_ORDER = [cause.code for cause in CAUSES if cause is not redundant_op.CAUSE] + [
    redundant_op.CAUSE.code
]
_UNMASKINGS = 3


@dataclass
class _Result:
    trial: PlacedGraph
    proof: Proof
    gain: Gain
    conclusive: bool
    """Whether the trial did nothing but take this cause away, so what else vanished followed it."""


class CauseTests:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._side = trials, trials.baseline
        self._findings: list[Finding] = []
        self._unexplained: list[Unexplained] = []
        self._results: dict[str, _Result] = {}
        self._explain()

    @property
    def findings(self) -> list[Finding]:
        return self._findings

    def likely_trials(self) -> list[Trial]:
        """Those that `run` begins with, if no hypothesis is refuted."""
        roots = self._roots()
        assumed = [root for root in roots if not self._prefers_remedy(root)]
        groups = [assumed] if self._trials.reference else []
        together: list[Trial] = [Assumption(frozenset(self._assumable(group))) for group in groups]
        return together + [
            Assumption(frozenset(self._assumable([root])))
            if root in assumed
            else self._remedy(root)
            for root in roots
        ]

    def run(self) -> tuple[list[Finding], list[Unexplained]]:
        """When time runs out, what is left stays untested."""
        finished = False
        with contextlib.suppress(OutOfTimeError):
            self._refute()
            self._unmask()
            self._join_parts_of_one_node()
            for root in self._roots():
                self._test(root)
            self._findings = [self._traced(finding) for finding in self._findings]
            self._join_those_that_gain_only_together()
            self._credit_those_that_others_hold_back()
            self._findings = [self._followed_up(finding) for finding in self._findings]
            self._blame_skipped_passes()
            finished = True
        self._findings = [self._judged(finding) for finding in self._findings]
        self._findings = [self._with_missing_results(each, finished) for each in self._findings]
        findings = with_true_roots(self._findings)
        if self._trials.reference is None:
            findings = with_idle_tails_as_advice(findings, self._side)
        return findings, self._unexplained

    def _explain(self) -> None:
        trials = self._trials
        self._findings, self._unexplained = explain(
            self._side, trials.view(self._side), trials.known
        )

    def _roots(self) -> list[Finding]:
        return [finding for finding in self._findings if finding.role == "root"]

    def _refute(self) -> None:
        """These say that a remedy would work. If it does not, their nodes need another cause."""
        codes = [pass_skipped.CAUSE.code]
        codes += [op_spelling.CAUSE.code] if self._trials.reference is None else []
        refuted = {
            (root.code, node)
            for root in self._roots()
            if root.code in codes and self._remedy(root) and not self._without(root)
            if not self._trials.has_failed(self._remedy(root))
            for node in root.node_ids
        }
        if refuted:
            self._trials.known = replace(self._trials.known, refuted=frozenset(refuted))
            self._explain()

    def _unmask(self) -> None:
        """In a diff, what would cut the region next need not be a difference yet."""
        for _ in range(_UNMASKINGS if self._trials.reference else 0):
            roots = [root for root in self._roots() if not self._prefers_remedy(root)]
            trial = self._trials.assuming(self._assumable(roots))
            told = {self._side[n].judged_as for f in self._findings if f.check for n in f.node_ids}
            masked = {
                number
                for finding in (self._trials.findings(trial) if roots and trial.ok else ())
                for node in (trial[n] for n in finding.node_ids if finding.role == "root")
                if not trial.supported(node) and (number := node.judged_as) is not None
                if number not in told
            } - self._trials.known.masked
            if not masked:
                return
            known = self._trials.known
            self._trials.known = replace(known, masked=known.masked | masked)
            self._explain()

    def _test(self, root: Finding) -> None:
        """The second way is tried only if the first shows no gain."""
        ways = [partial(self._as_if_supported, [root]), partial(self._without, root)]
        for way in reversed(ways) if self._prefers_remedy(root) else ways:
            result = way()
            if result:
                self._results[root.id] = result
            if result and (result.gain.counts or result.proof == "remedy"):
                return

    def _blame_skipped_passes(self) -> None:
        """With no other side to go by, a higher level that helps shows that they mattered."""
        records = pass_skipped.skipped_passes(self._side.snapshot)
        told = any(finding.code == pass_skipped.CAUSE.code for finding in self._findings)
        if self._trials.reference or told or not records or not self._roots():
            return
        diagnosis = Diagnosis(self._side)
        found = pass_skipped.finding_for(diagnosis, records, "At that level it does better.", [])
        trial = self._trials.with_change(frozenset(found.remedies))
        if effect(trial, self._side) > 0:
            found = replace(found, id="skipped", gain=gain(self._side, trial), proof="remedy")
            self._findings.insert(0, found)

    def _prefers_remedy(self, root: Finding) -> bool:
        """Where regions do not merge, an assumed operator only gets a region to itself."""
        alone = not self._side.snapshot.merges_regions
        return root.code in _REMOVABLE or alone or not self._assumable([root])

    def _remedy(self, root: Finding) -> Change:
        """The first remedy, which is the cause's own, with all other steps of its kind."""
        possible = [each for each in root.remedies if self._trials.changes.possible(each)]
        steps = [each for each in possible if isinstance(each, Step)]
        alike = [each for each in steps if each.name == getattr(possible[0], "name", "")]
        return merged(NOTHING, alike or possible[:1])

    def _without(self, root: Finding) -> _Result | None:
        change = self._remedy(root)
        trial = self._trials.with_change(change)
        if not change or not trial.ok or judge(trial.figures, self._side.figures) < 0:
            return None
        if self._cleared(root, trial) < (1 if root.code not in _REMOVABLE else 0.5):
            return None
        return _Result(trial, "remedy", gain(self._side, trial), root.code in _REMOVABLE)

    def _as_if_supported(self, roots: list[Finding]) -> _Result | None:
        numbers = self._assumable(roots)
        trial = self._trials.assuming(numbers)
        if not numbers or not trial.ok:
            return None
        if all(node.region is None for node in trial.graph.nodes if node.judged_as in numbers):
            return None
        return _Result(trial, "assumed-support", gain(self._side, trial), True)

    def _assumable(self, roots: list[Finding]) -> set[int]:
        """A cause gains nothing until all of it is taken, with what is refused for its sake."""
        ids = {root.id for root in roots}
        whole = [
            finding
            for finding in self._findings
            if finding.id in ids or (finding.check and {*finding.caused_by} & ids)
        ]
        nodes = (self._side[node] for finding in whole for node in finding.node_ids)
        return {
            n.judged_as for n in nodes if n.judged_as is not None and not self._side.supported(n)
        }

    def _cleared(self, finding: Finding, trial: PlacedGraph) -> float:
        return cleared(finding, self._side, trial, self._trials.findings(trial))

    def _idle(self) -> list[Finding]:
        """The roots that win nothing alone."""
        results = [(root, self._results.get(root.id)) for root in self._roots()]
        idle = [r for r, got in results if self._assumable([r]) and not (got and got.gain.counts)]
        return [root for root in idle if not self._trials.has_failed(self._assumption(root))]

    def _assumption(self, root: Finding) -> Assumption:
        return Assumption(frozenset(self._assumable([root])))

    def _with_missing_results(self, finding: Finding, finished: bool) -> Finding:
        """Notes the experiments that the finding needed, and that gave no result."""
        if finding.role == "advice":
            return finding
        awaits = list(self._trials.known.missing) if finding.code in NEED_FRAGMENTS else []
        own_trials: tuple[Assumption | Change, ...] = (
            self._assumption(finding),
            self._remedy(finding),
        )
        if not finding.proof and (not finished or any(map(self._trials.has_failed, own_trials))):
            awaits.append("its trial")
        if not awaits:
            return finding
        note = f"not confirmed, since {listing(awaits)} gave no result"
        return replace(finding, awaits=awaits, notes=[*finding.notes, note])

    def _join_those_that_gain_only_together(self) -> None:
        idle = self._idle() if self._side.snapshot.merges_regions else []
        near = {r.id: host_stretch(self._side, r.node_ids, dropped=False) for r in idle}
        for parts in clusters(idle, lambda a, b: not near[a.id].isdisjoint(b.node_ids)):
            result = self._as_if_supported(parts)
            if result and result.gain.counts:
                kept = self._join(parts, "Supporting just one of these gains nothing.")
                self._results[kept] = result

    def _join_parts_of_one_node(self) -> None:
        """An importer may make several fragments of one node of the user's file."""
        local = [root for root in self._roots() if root.fragments]
        for parts in clusters(local, lambda a, b: not set(a.nodes).isdisjoint(b.nodes)):
            self._join(parts, "")

    def _join(self, parts: list[Finding], remark: str) -> str:
        first, *rest = sorted(parts, key=lambda part: _ORDER.index(part.code))
        gone = dict.fromkeys((part.id for part in rest), first.id)
        self._results = {key: got for key, got in self._results.items() if key not in gone}
        self._findings = [
            joined(first, rest, remark)
            if each.id == first.id
            else replace(each, caused_by=[gone.get(root, root) for root in each.caused_by])
            for each in self._findings
            if each.id not in gone
        ]
        return first.id

    def _credit_those_that_others_hold_back(self) -> None:
        """Where only the largest region is kept, a cut may matter only once another is fixed."""
        roots = [root for root in self._roots() if self._assumable([root])]
        for root in self._idle() if roots[1:] and self._side.snapshot.merges_regions else ():
            whole = self._as_if_supported(roots)
            rest = self._trials.assuming(self._assumable([r for r in roots if r is not root]))
            if whole and rest.ok and (won := gain(rest, whole.trial)).counts:
                self._results[root.id] = _Result(whole.trial, "assumed-with-others", won, False)

    def _traced(self, finding: Finding) -> Finding:
        """What a pass made, or what both files have alike, may go away with another cause."""
        if finding.role != "root" or finding.fragments:
            return finding
        by_pass = self._is_made_by_passes(finding)
        for root in self._roots():
            if not (root.fragments or (by_pass and not self._is_made_by_passes(root))):
                continue
            result = self._without(root)
            if result and self._cleared(finding, result.trial) == 1:
                self._results.pop(finding.id, None)
                return replace(finding, role="consequence", caused_by=[root.id], proof="remedy")
        return finding

    def _is_made_by_passes(self, finding: Finding) -> bool:
        nodes = [self._side[node] for node in finding.node_ids]
        return bool(nodes) and all(node.origin is None and not node.names for node in nodes)

    def _followed_up(self, finding: Finding) -> Finding:
        """A consequence may need all its roots fixed. If even that leaves it, it was none."""
        roots = [root for root in self._roots() if root.id in finding.caused_by]
        results = [self._results.get(root.id) for root in roots]
        if (
            finding.proof
            or not roots
            or any(each and self._cleared(finding, each.trial) for each in results)
        ):
            return finding
        assumed = self._is_among(finding, self._assumable(roots))
        whole = None if assumed else self._as_if_supported(self._roots())
        if whole is None:
            return finding
        if self._cleared(finding, whole.trial):
            return replace(finding, proof="assumed-with-others")
        if finding.code == region_dropped.CAUSE.code:  # a cut that cannot be assumed away remains
            return finding
        return replace(finding, role="advice", caused_by=[])

    def _judged(self, finding: Finding) -> Finding:
        if finding.role == "advice" or finding.gain:
            return finding
        own = self._results.get(finding.id)
        least = 1 if finding.role == "root" else 0.01
        causes = {
            root: result
            for root, result in self._results.items()
            if root != finding.id and (result.conclusive or root in finding.caused_by)
            if not self._was_assumed(finding, root, result)
            if self._cleared(finding, result.trial) >= least
        }
        if causes and not (own and any(self._clears(own, root) for root in causes)):
            proof = next(iter(causes.values())).proof
            return replace(finding, role="consequence", caused_by=[*causes], proof=proof)
        if own:
            return replace(finding, gain=own.gain, proof=own.proof)
        return replace(finding, notes=[*finding.notes, *self._what_would_remain(finding)])

    def _clears(self, result: _Result, other: str) -> bool:
        """Two causes that one remedy takes away do not follow from each other."""
        return any(self._cleared(f, result.trial) == 1 for f in self._findings if f.id == other)

    def _was_assumed(self, finding: Finding, root: str, result: _Result) -> bool:
        numbers = self._assumable([each for each in self._findings if each.id == root])
        return result.proof != "remedy" and self._is_among(finding, numbers)

    def _is_among(self, finding: Finding, numbers: set[int]) -> bool:
        return any(self._side[node].judged_as in numbers for node in finding.node_ids)

    def _what_would_remain(self, root: Finding) -> list[str]:
        numbers = self._assumable([root]) if root.role == "root" else set()
        with contextlib.suppress(OutOfTimeError):
            for node in self._trials.assuming(numbers).graph.nodes:
                if node.judged_as in numbers and (dropped := attempt_of(node, "accepted")):
                    return [f"even if it were supported, {reason_for(dropped)}"]
        return []
