"""Searches for fixes by running them through the real pipeline.

Causes mask each other, so each round applies every proposal at once and diagnoses the result
afresh. Fixes can backfire, so each step is then left out in turn, for good unless it is missed.
"""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Sequence

from partdiff.analysis.compare.judge import does_harm, effect, is_slight, judge, lag, lower_wins
from partdiff.analysis.figures import Figures
from partdiff.analysis.fixes.changes import Change, is_rewrite, merged
from partdiff.analysis.fixes.outcomes import cleared
from partdiff.analysis.fixes.proposals import (
    beyond_the_reference,
    is_replacement,
    last_resorts,
    proposals,
    undoes,
)
from partdiff.analysis.results import Finding, Fix, FixStatus, FixStep
from partdiff.experiments.trials import NOTHING, OutOfTimeError, Trial, Trials
from partdiff.rewrites.shared import BIND_PARAMS
from partdiff.snapshot import Remedy, SetOption

_log = logging.getLogger(__name__)
_ROUNDS, _FRUITLESS_ROUNDS = 5, 2
_MOST_HARMFUL = 2
"""How many harmful steps a report lists."""
_BIND = BIND_PARAMS.step()
_STATUS: dict[str, FixStatus] = {"equal": "confirmed", "different": "worse", "not-run": "untested"}


class FixSearch:
    """The search on one side. A change is a set of remedies, and a fix is a change that was run."""

    def __init__(self, trials: Trials, findings: Sequence[Finding]) -> None:
        self._trials, self._changes, self._findings = trials, trials.changes, findings
        self._effects: dict[Change, int] = {}
        self._proposed: list[Remedy] = []
        self._gainful: list[Change] = []
        """What was added in each round that gained."""

    def likely_trials(self) -> list[Trial]:
        """The first two rounds, if the first brings no surprise."""
        side = self._trials.baseline
        first = merged(NOTHING, self._fresh(proposals(side, self._findings), set()))
        if not (first and side.ok and self._trials.reference):
            return [first]
        more = beyond_the_reference(side, self._trials.known)
        return [first, merged(first, self._fresh(more, set(first)))]

    def run(self) -> list[Fix]:
        """The best fix, then simpler ones that also help, and then what was tried in vain."""
        found: dict[Change, Fix] = {}
        best = self._best_sound(set(), found)
        settings = frozenset(remedy for remedy in best if not is_rewrite(remedy))
        options: set[Remedy] = {remedy for remedy in settings if isinstance(remedy, SetOption)}
        if settings and settings != best:  # they may help without any change to the model
            with contextlib.suppress(OutOfTimeError):
                settings = self._pruned(settings)
                if self._helps(settings):
                    found[settings] = self._verified(settings)
        if options:  # not everyone can upgrade or reconfigure
            self._best_sound(options, found)
        fixes = sorted(found.values(), key=lambda fix: fix.status != "confirmed")
        return fixes + self._rejected(found)

    def _best_sound(self, banned: set[Remedy], found: dict[Change, Fix]) -> Change:
        """The best change that keeps the numbers. A step that does not is banned."""
        while best := self._best(banned):
            fix = found[best] = self._verified(best)
            if fix.status != "worse":
                return best
            steps = sorted(filter(is_rewrite, best))
            alone = {step: self._trials.numerics(frozenset([step])) for step in steps}
            guilty = [step for step in steps if alone[step].status == "different"]
            banned.update(guilty or steps)
        return NOTHING

    def _best(self, banned: set[Remedy]) -> Change:
        """Grow a change, and prune it. If time runs out, the best that was run so far counts."""

        def leader() -> Change:
            allowed = [c for c in self._trials.changed if not c & banned and self._helps(c)]
            return max(allowed, key=functools.cmp_to_key(self._prefer), default=NOTHING)

        with contextlib.suppress(OutOfTimeError):
            grown = self._grown(banned)
            start = leader()
            if not start and self._verdict(grown, NOTHING) > 0:
                start = grown  # it has a loss, which may go with one of its steps
            # Pruning is done for the trials that it runs, among which the leader is then chosen.
            self._pruned(start)
            self._pruned(leader())
            return self._with_binding(leader())
        return leader()

    def _with_binding(self, change: Change) -> Change:
        """Every rewrite binds the weights, and the user must know where that is needed."""
        needed = _BIND in self._proposed and any(map(is_rewrite, change))
        if needed and self._verdict(change | {_BIND}, change) >= 0:
            return change | {_BIND}
        return change

    def _grown(self, banned: set[Remedy]) -> Change:
        """In each round, add the remedies of whatever is still in the way."""
        trials, current = self._trials, NOTHING
        offered = set(banned)
        fruitless = 0  # rounds in a row that gained nothing
        for number in range(1, _ROUNDS + 1):
            side = trials.with_change(current)
            told = trials.findings(side) if current else self._findings
            wanted = proposals(side, told)
            if fruitless:  # respelling what did not help only leads further astray
                wanted = [remedy for remedy in wanted if not is_replacement(remedy)]
            elif current and trials.reference:
                wanted += beyond_the_reference(side, trials.known_of(side))
            fresh = self._fresh(wanted, offered)
            if not fresh or fruitless:
                fresh += self._fresh(last_resorts(side, told), {*offered, *fresh})
            if not fresh or fruitless == _FRUITLESS_ROUNDS:
                break
            _log.info("%s: round %d of the search, new steps: %d", side.name, number, len(fresh))
            self._proposed += fresh
            offered.update(merged(NOTHING, fresh))
            before, current = current, self._extended(current, fresh)
            if judge(self._figures(current), self._figures(before)) > 0:
                self._gainful.append(current - before)
                fruitless = 0
            else:
                fruitless += 1
        return current

    def _extended(self, change: Change, fresh: list[Remedy]) -> Change:
        """With all of them or, if that does harm, with each that does none."""
        together = merged(change, fresh)
        if not does_harm(self._figures(together), self._figures(change)):
            return together
        for at, remedy in enumerate(fresh):
            self._trials.expect(merged(change, [each]) for each in fresh[at : at + 2])
            longer = merged(change, [remedy])
            if not does_harm(self._figures(longer), self._figures(change)):
                change = longer
        return change

    def _fresh(self, wanted: list[Remedy], offered: set[Remedy]) -> list[Remedy]:
        """Those that are possible, were not offered before, and undo none that was."""
        fresh = [r for r in dict.fromkeys(wanted) if r not in offered and self._changes.possible(r)]
        return [r for r in fresh if not any(undoes(r, earlier) for earlier in offered)]

    def _pruned(self, change: Change) -> Change:
        """The change without each step that is not missed when it is left out."""
        pending = self._in_order_of_doubt(change)
        for at, remedy in enumerate(pending):
            if not _is_implied(remedy, change):
                self._trials.expect(self._likely_prunings(change, pending[at:]))
                if self._verdict(change - {remedy}, change) >= 0:
                    change -= {remedy}
        return change

    def _in_order_of_doubt(self, change: Change) -> list[Remedy]:
        """Replacements go first, then other rewrites, then settings; of each, the latest first."""
        order = {remedy: n for n, remedy in reversed(list(enumerate(self._proposed)))}
        named = {r for r in change if not is_replacement(r)}
        return sorted(change, key=lambda r: (not is_rewrite(r), r in named, -order.get(r, 0), r))

    def _likely_prunings(self, change: Change, pending: list[Remedy]) -> list[Trial]:
        """Guesses that a step stays if it has been missed, or is the last of a gainful round."""
        ran, likely = self._trials.changed, []
        for remedy in pending:
            if not _is_implied(remedy, change):
                likely.append(change - {remedy})
                missed = any(
                    judge(ran[each].figures, ran[each - {remedy}].figures) > 0
                    for each in ran
                    if remedy in each and each - {remedy} in ran
                )
                if not missed and not any(change & each == {remedy} for each in self._gainful):
                    change -= {remedy}
        again = [
            change - {r} for r in self._in_order_of_doubt(change) if not _is_implied(r, change)
        ]
        if any(map(is_rewrite, change)):
            return [*likely, *again, self._trials.check_of(change)]
        return [*likely, *again]

    def _prefer(self, first: Change, second: Change) -> int:
        """1 if the first is placed better or, at a tie, is simpler; -1 if the second is."""

        def effort(change: Change) -> tuple[int, int, int]:
            return sum(map(is_rewrite, change)), len(change), sum(map(len, change))

        return self._verdict(first, second) or lower_wins(effort(first), effort(second))

    def _verdict(self, first: Change, second: Change) -> int:
        """1 if the first is placed better, -1 if the second is, and otherwise 0.

        A change with a loss comes last. A slight gain counts only if it narrows the gap.
        """
        figures = self._figures(first), self._figures(second)
        loses = self._effect(first) < 0, self._effect(second) < 0
        if first and second and loses[0] != loses[1]:
            return lower_wins(*loses)
        if first and second and is_slight(*figures):
            return lower_wins(self._lag(first), self._lag(second))
        return judge(*figures)

    def _lag(self, change: Change) -> int:
        view = self._trials.view(self._trials.with_change(change))
        return lag(view) if view else 0

    def _effect(self, change: Change) -> int:
        if change not in self._effects:
            self._effects[change] = effect(self._trials.with_change(change), self._trials.baseline)
        return self._effects[change]

    def _helps(self, change: Change) -> bool:
        if not change or not self._trials.with_change(change).ok or self._effect(change) < 0:
            return False
        if self._effect(change) > 0:
            return True
        # Matching the other side helps too, even where the totals are no better.
        return self._lag(change) == 0 and self._lag(NOTHING) > 0

    def _figures(self, change: Change) -> Figures:
        return self._trials.with_change(change).figures

    def _verified(self, change: Change) -> Fix:
        """The fix for a change that helps. If it rewrites the model, its outputs are checked."""
        numerics = self._trials.numerics(change) if any(map(is_rewrite, change)) else None
        fix = self._fix(change, _STATUS[numerics.status] if numerics else "confirmed")
        fix.numerics = numerics
        if self._trials.reference is not None:
            fix.closes_gap = self._lag(change) == 0
        before, after = self._trials.baseline, self._trials.with_change(change)
        found = self._trials.findings(after)
        told = [f for f in self._findings if f.role != "advice" and fix.status != "worse"]
        fix.resolves = [f.id for f in told if cleared(f, before, after, found) == 1]
        rewrites = any(map(is_rewrite, change))
        fix.steps = [FixStep(fix.summary, fix.flags, after.figures, rewrites, fix.resolves)]
        return fix

    def _fix(self, change: Change, status: FixStatus) -> Fix:
        trial = self._trials.with_change(change)
        fix = self._changes.fix(change, status, trial.snapshot.prepare)
        fix.after, fix.placed = trial.figures, trial.graph if trial.ok else None
        return fix

    def _rejected(self, found: dict[Change, Fix]) -> list[Fix]:
        """What did harm and, if nothing helped, the widest try that did no good."""
        fixes, ran = [], self._trials.changed
        harmful = {
            remedy: change
            for change in reversed(ran)
            for remedy in sorted(change)
            if change - {remedy} in ran and ran[change].ok
            if does_harm(ran[change].figures, ran[change - {remedy}].figures)
        }
        for remedy, change in list(harmful.items())[-_MOST_HARMFUL:]:
            if not any(remedy in kept for kept in found) and change not in found:
                fixes.append(self._fix(change, "worse"))
                if len(change) > 1:
                    fixes[-1].summary = f"also {self._changes.summary(frozenset([remedy]))}"
        widest = max(self._trials.changed, key=len)
        # A run that crashed or timed out shows neither harm nor good. A note names it.
        ended = ran[widest].snapshot.status in ("ok", "failed", ran[NOTHING].snapshot.status)
        if widest and ended and not found and not fixes:
            fixes.append(self._fix(widest, "worse" if self._effect(widest) < 0 else "no-effect"))
        return fixes


def _is_implied(remedy: Remedy, change: Change) -> bool:
    """Every rewrite binds the weights, so leaving that out would show nothing."""
    return remedy == _BIND and sum(map(is_rewrite, change)) > 1
