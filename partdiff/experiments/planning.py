"""Finds one side's fixes: searched on one repeat of each block, and confirmed on the whole."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from partdiff.analysis.fixes.changes import Change, is_rewrite
from partdiff.analysis.fixes.ladder import Ladder
from partdiff.analysis.fixes.outcomes import gain
from partdiff.analysis.fixes.proposals import SLIMMING, has_open_sizes, named_settings, proposals
from partdiff.analysis.results import Finding
from partdiff.experiments import step_order
from partdiff.experiments.budget import OutOfTimeError
from partdiff.experiments.fix_search import FixSearch
from partdiff.experiments.measurements import assumed_nodes, roots_of
from partdiff.experiments.trial_kinds import NOTHING, Trial
from partdiff.experiments.trials import Trials
from partdiff.snapshot import Remedy, SetOption

_log = logging.getLogger(__name__)
_SMALL_MODEL = 150
"""Up to this many operators, trials are cheap enough to look for more than the best fix."""


def first_trials(trials: Trials, findings: Sequence[Finding]) -> list[Trial]:
    """On the whole model, what a search will most likely need first."""
    settings = named_settings(trials.changes, findings)
    if settings or trials.shorter:
        return [settings]
    return FixSearch(trials, findings).likely_trials()


class Planner:
    """`for_a_file` says that the fix is to be written into a model, which holds no option."""

    def __init__(self, trials: Trials, findings: Sequence[Finding], for_a_file: bool) -> None:
        self._whole, self._findings, self._for_a_file = trials, findings, for_a_file
        self.is_small = len(trials.baseline.graph.nodes) <= _SMALL_MODEL
        self._plans: dict[Change, Ladder] = {}
        self._waits = True
        self._last_look: Callable[[], Change] | None = None
        """What is left of a search that found nothing on one repeat of each block."""

    def plans(self) -> list[Ladder]:
        """The best fix and then simpler ones that also help. Those that failed a check are last."""
        self._plans, self._waits = {}, True
        return self._search()

    def likely_plans(self) -> list[Ladder]:
        """The same, if the last trials go as they mostly do. Those go on in the background.

        None of these is a fix before `settled` has returned it.
        """
        self._plans, self._waits, self._last_look = {}, False, None
        return self._search()

    def settled(self, likely: Sequence[Ladder]) -> list[Ladder] | None:
        """Waits for those trials. None if one went otherwise, so that `plans` must be asked."""
        if self._last_look and self._last_look():
            return None
        plans = list(map(self._checked, likely))
        return plans if all(plan.status == "confirmed" for plan in plans) else None

    def _checked(self, plan: Ladder) -> Ladder:
        """If its steps rewrite the model, its outputs are checked."""
        if not self._check_of(plan.steps):
            return plan
        return replace(plan, numerics=self._whole.numerics(plan.steps))

    def _search(self) -> list[Ladder]:
        best = self._best_sound(set())
        settings = frozenset(remedy for remedy in best if not is_rewrite(remedy))
        if settings and settings != best:  # they may help without any change to the model
            with contextlib.suppress(OutOfTimeError):
                self._add_settings_alone(settings)
        options: set[Remedy] = {remedy for remedy in settings if isinstance(remedy, SetOption)}
        # Not everyone can upgrade or reconfigure.
        describe_target = any(map(self._whole.changes.describes_target, options))
        if options and (describe_target or self._for_a_file or self.is_small):
            self._best_sound(options)
        return sorted(self._plans.values(), key=lambda plan: plan.status != "confirmed")

    def _add_settings_alone(self, settings: Change) -> None:
        """On a large model only if that was run anyway. Otherwise it is one of the steps."""
        if self.is_small or settings in self._whole.changed:
            search = FixSearch(self._whole, self._findings)
            if search.helps(needed := search.pruned(settings)):
                self._confirm(self._steps(self._whole, needed))

    def _best_sound(self, banned: set[Remedy]) -> Change:
        """The best change that keeps the numbers. A step that does not is banned."""
        while steps := self._best(banned):
            plan = self._confirm(steps)
            if plan.status != "worse":
                return plan.change
            rewrites = sorted(filter(is_rewrite, plan.change))
            alone = {step: self._whole.numerics([frozenset([step])]) for step in rewrites}
            guilty = [step for step in rewrites if alone[step].status == "different"]
            banned.update(guilty or rewrites)
        return NOTHING

    def _best(self, banned: set[Remedy]) -> list[Change]:
        """The steps of the best change that was found, which helps on the whole model."""
        whole = self._whole
        # onnxslim takes a new import for each trial, and TVM has folded all that has fixed sizes.
        if not self.is_small and whole.baseline.ok and not has_open_sizes(whole.baseline):
            banned = {*banned, SLIMMING}
        if short := whole.on_one_repeat():
            return self._best_by_way_of(short, banned)
        return self._steps(whole, FixSearch(whole, self._findings).best(banned))

    def _best_by_way_of(self, short: Trials, banned: set[Remedy]) -> list[Change]:
        """The whole model is searched only if it shows something that the short one did not."""
        whole, on_short = self._whole, FixSearch(short, self._findings)
        on_whole = FixSearch(whole, self._findings)
        change = on_short.best(banned)
        short.expect([])
        if not change:
            widest = on_short.widest_harmless()
            if not (self._waits or self._plans) and SLIMMING in banned:
                whole.expect_later([widest])
                self._last_look = lambda: on_whole.best_of(widest, banned)
                return []
            change = on_whole.best_of(widest, banned)
            return self._steps(whole, change or on_whole.best_of([SLIMMING], banned))

        # Each step takes a run of the whole model, which fewer host operators are not worth.
        counts = gain(short.baseline, short.with_change(change)).counts
        steps = self._steps(short, change) if counts else [change]
        _log.info("%s: confirming %d steps on the whole model", whole.baseline.name, len(steps))
        with whole.past_the_budget():
            prefixes = [whole.in_order(steps[:end]) for end in range(len(steps), 0, -1)]
            whole.expect([prefixes[0], *self._check_of(steps), *prefixes[1:]])
            placed = whole.with_steps(steps)
        if not on_whole.is_gain(placed):
            return self._steps(whole, on_whole.best(banned))

        on_one = short.with_steps(steps)
        seen = {*banned, *proposals(on_one, short.findings(on_one))}
        unseen = [each for each in proposals(placed, whole.findings(placed)) if each not in seen]
        if any(map(whole.changes.possible, unseen)):
            longer = on_whole.best_of(unseen, banned, start=change)
            if longer > change:
                steps.append(longer - change)
        elif len(steps) > 1:
            self._expect_what_is_left(steps)
        with whole.past_the_budget():
            return step_order.descending(whole, steps)

    def _expect_what_is_left(self, steps: Sequence[Change]) -> None:
        """Testing the causes mostly ends in a run that assumes support for all of them."""
        whole = self._whole
        if gain(whole.baseline, whole.with_steps(steps)).counts:
            nodes = assumed_nodes(whole, roots_of(self._findings), self._findings)
            whole.expect_later([whole.assuming(nodes, whole.baseline, tuple(steps))])

    def _steps(self, trials: Trials, change: Change) -> list[Change]:
        with trials.past_the_budget():
            return step_order.steps_of(trials, change) if change else []

    def _check_of(self, steps: Sequence[Change]) -> list[Trial]:
        rewrites = any(is_rewrite(remedy) for step in steps for remedy in step)
        return [self._whole.check_of(steps)] if rewrites else []

    def _confirm(self, steps: Sequence[Change]) -> Ladder:
        whole = self._whole
        with whole.past_the_budget():
            whole.expect_later(self._check_of(steps))
            placed = [whole.with_steps(steps[:end]) for end in range(1, len(steps) + 1)]
        plan = Ladder(tuple(steps), tuple(placed), None)
        if self._waits:
            plan = self._checked(plan)
        self._plans[plan.change] = plan
        return plan
