"""Searches for the change that places a model best, by running the real pipeline.

The settings that refusals name come first. Causes mask each other, so each later round applies
every proposal at once and diagnoses the result afresh. Fixes can backfire, so each part is then
left out in turn, for good unless it is missed.
"""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Iterable, Sequence

from partdiff.analysis.compare.judge import does_harm, effect, is_slight, judge, lag, lower_wins
from partdiff.analysis.figures import Figures
from partdiff.analysis.fixes.changes import Change, is_rewrite, merged
from partdiff.analysis.fixes.proposals import (
    SLIMMING,
    beyond_the_reference,
    has_much_to_win,
    is_replacement,
    last_resorts,
    named_settings,
    own_remedy,
    proposals,
    undoes,
)
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.experiments.budget import OutOfTimeError
from partdiff.experiments.trial_kinds import NOTHING, Trial
from partdiff.experiments.trials import Trials
from partdiff.rewrites.shared import BIND_PARAMS
from partdiff.snapshot import Remedy

_log = logging.getLogger(__name__)
_ROUNDS, _FRUITLESS_ROUNDS = 5, 2
BIND = BIND_PARAMS.step()


class FixSearch:
    """The search on one side. A change is a set of remedies."""

    def __init__(self, trials: Trials, findings: Sequence[Finding]) -> None:
        self._trials, self._changes, self._findings = trials, trials.changes, findings
        self._offered: list[Remedy] = []
        """Every remedy that was tried, in that order."""
        self._effects: dict[PlacedGraph, int] = {}
        self._gainful: list[Change] = []
        """What was added in each round that gained."""

    def likely_trials(self) -> list[Trial]:
        """The first two rounds, if no setting is named and the first brings no surprise."""
        side = self._trials.baseline
        first = merged(NOTHING, self._fresh(proposals(side, self._findings), set()))
        if not (first and side.ok and self._trials.reference):
            return [first]
        more = beyond_the_reference(side, self._trials.known)
        return [first, merged(first, self._fresh(more, set(first)))]

    def best(self, banned: set[Remedy]) -> Change:
        """Grow a change, and prune it. If time runs out, the best that was run so far counts."""
        if self._trials.model.pipeline.skips:  # onnxslim would make them name other nodes
            banned = {*banned, SLIMMING}
        with contextlib.suppress(OutOfTimeError):
            grown = self._grown(banned)
            start = self._leader(banned)
            has_loss = self._effect(self._trials.with_change(grown)) < 0
            if not start and has_loss and self._verdict(grown, NOTHING) > 0:
                start = grown  # the loss may go with one of its parts
            # Pruning is done for the trials that it runs, among which the leader is then chosen.
            self.pruned(start)
            self._add_one_by_one(banned)
            self._add_slimming(banned)
            self.pruned(self._leader(banned))
            return self._with_binding(self._leader(banned))
        return self._leader(banned)

    def best_of(
        self, remedies: Iterable[Remedy], banned: set[Remedy], start: Change = NOTHING
    ) -> Change:
        """`start` and those of the remedies that add to it. Nothing else is looked for."""
        fresh = self._fresh(list(remedies), {*banned, *start})
        self._offered += fresh
        with contextlib.suppress(OutOfTimeError):
            longer = merged(start, fresh)
            if fresh and self.helps(longer) and self._verdict(longer, start) > 0:
                return self.pruned(longer, keeping=start)
        return start

    def widest_harmless(self) -> Change:
        ran, before = self._trials.changed, self._trials.baseline.figures
        return max((each for each in ran if not does_harm(ran[each].figures, before)), key=len)

    def helps(self, change: Change) -> bool:
        return bool(change) and self.is_gain(self._trials.with_change(change))

    def is_gain(self, placed: PlacedGraph) -> bool:
        """Whether this placement is worth a fix."""
        baseline = self._trials.baseline
        if not placed.ok or self._effect(placed) < 0:
            return False
        # Matching the other side helps, even where the totals are no better.
        if self._lag(placed) < self._lag(baseline):
            return self._effect(placed) > 0 or self._lag(placed) == 0
        if self._effect(placed) == 0 or is_slight(placed.figures, baseline.figures):
            return False
        # Where regions do not merge, each operator that is offloaded adds one.
        return not (placed.snapshot.merges_regions and does_harm(placed.figures, baseline.figures))

    def pruned(self, change: Change, keeping: Change = NOTHING) -> Change:
        """The change without each part that is not missed when it is left out."""
        pending = self._in_order_of_doubt(change - keeping)
        for at, part in enumerate(pending):
            if not _is_implied(part, change):
                self._trials.expect(self._likely_prunings(change, pending[at:]))
                if self._verdict(change - part, change) >= 0:
                    change -= part
        return change

    def _leader(self, banned: set[Remedy]) -> Change:
        allowed = [each for each in self._trials.changed if not each & banned and self.helps(each)]
        return max(allowed, key=functools.cmp_to_key(self._prefer), default=NOTHING)

    def _add_one_by_one(self, banned: set[Remedy]) -> None:
        """Try each remaining cause's remedy, or else its parts, since one may undo another."""
        trials, leader = self._trials, self._leader(banned)
        side = trials.with_change(leader)
        if leader and not has_much_to_win(side):
            return
        roots = [
            f for f in (trials.findings(side) if leader else self._findings) if f.role == "root"
        ]
        remedies = [own_remedy(self._changes, root) - banned for root in roots]
        for remedy in remedies:
            parts = self._changes.parts(remedy)
            trials.expect(merged(leader, each) for each in (remedy, *parts, *remedies))
            for each in (remedy, *parts):
                trials.with_change(merged(leader, each))
                if self._leader(banned) != leader:
                    leader = self._leader(banned)
                    break

    def _add_slimming(self, banned: set[Remedy]) -> None:
        """It is tried last and once, since each run with it imports the model anew."""
        leader = self._leader(banned)
        side = self._trials.with_change(leader)
        told = self._trials.findings(side) if leader else self._findings
        if any(each.role == "root" for each in told) and self._fresh([SLIMMING], banned):
            self._trials.with_change(leader | {SLIMMING})

    def _with_binding(self, change: Change) -> Change:
        """Every rewrite binds the weights, and the user must know where that is needed."""
        needed = BIND in self._offered and any(map(is_rewrite, change))
        if needed and self._verdict(change | {BIND}, change) >= 0:
            return change | {BIND}
        return change

    def _grown(self, banned: set[Remedy]) -> Change:
        """In each round, add the remedies of whatever is still in the way."""
        trials, current = self._trials, named_settings(self._changes, self._findings) - banned
        if self.helps(current):
            self._offered += sorted(current)
            self._gainful.append(current)
        else:
            current = NOTHING
        offered = {*banned, *current}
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
                # The first findings are the whole model's, whose nodes a shorter one lacks.
                own = trials.findings(side) if trials.model.pipeline.skips else told
                fresh += self._fresh(last_resorts(side, own), {*offered, *fresh})
            if not fresh or fruitless == _FRUITLESS_ROUNDS:
                break
            _log.info("%s: round %d of the search, new steps: %d", side.name, number, len(fresh))
            self._offered += fresh
            offered.update(merged(NOTHING, fresh))
            if trials.model.pipeline.skips:  # a round needs one core, and pruning comes next
                likely = self._leader(banned) if number > 1 else merged(current, fresh)
                trials.expect(self._likely_prunings(likely, self._in_order_of_doubt(likely)))
            before, current = current, self._extended(current, fresh)
            if judge(self._figures(current), self._figures(before)) > 0:
                self._gainful.append(current - before)
                fruitless = 0
            else:
                fruitless += 1
        return current

    def _extended(self, change: Change, fresh: list[Remedy]) -> Change:
        """With all of them or, if that does harm, with each that does none."""
        settings = named_settings(self._changes, self._findings)
        ran = self._trials.changed
        harmful = settings in ran and does_harm(ran[settings].figures, ran[NOTHING].figures)
        for remedies in (fresh, [r for r in fresh if not (harmful and r in settings)]):
            together = merged(change, remedies)
            if remedies and not does_harm(self._figures(together), self._figures(change)):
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

    def _in_order_of_doubt(self, change: Change) -> list[Change]:
        """Replacements go first, then other rewrites, then settings; of each, the latest first."""
        order = {remedy: n for n, remedy in reversed(list(enumerate(self._offered)))}

        def trust(part: Change) -> tuple[bool, bool, int]:
            remedy = min(part)
            return not is_rewrite(remedy), not is_replacement(remedy), -order.get(remedy, 0)

        return sorted(self._changes.parts(change), key=trust)

    def _likely_prunings(self, change: Change, pending: list[Change]) -> list[Trial]:
        """Guesses that a part stays if it has been missed, or is the last of a gainful round."""
        ran, likely = self._trials.changed, []
        for part in pending:
            if not _is_implied(part, change):
                likely.append(change - part)
                missed = any(
                    judge(ran[each].figures, ran[each - part].figures) > 0
                    for each in ran
                    if part <= each and each - part in ran
                )
                if not missed and not any(change & each == part for each in self._gainful):
                    change -= part
        parts = self._in_order_of_doubt(change)
        again = [change - part for part in parts if not _is_implied(part, change)]
        if any(map(is_rewrite, change)) and not self._trials.model.pipeline.skips:
            return [*likely, *again, self._trials.check_of([change])]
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
        ours, theirs = self._trials.with_change(first), self._trials.with_change(second)
        loses = self._effect(ours) < 0, self._effect(theirs) < 0
        if first and second and loses[0] != loses[1]:
            return lower_wins(*loses)
        if first and second and is_slight(ours.figures, theirs.figures):
            return lower_wins(self._lag(ours), self._lag(theirs))
        return judge(ours.figures, theirs.figures)

    def _lag(self, placed: PlacedGraph) -> int:
        view = self._trials.view(placed)
        return lag(view) if view else 0

    def _effect(self, placed: PlacedGraph) -> int:
        if placed not in self._effects:
            self._effects[placed] = effect(placed, self._trials.baseline)
        return self._effects[placed]

    def _figures(self, change: Change) -> Figures:
        return self._trials.with_change(change).figures


def _is_implied(part: Change, change: Change) -> bool:
    """Every rewrite binds the weights, so leaving that out would show nothing."""
    return BIND in part and sum(map(is_rewrite, change)) > 1
