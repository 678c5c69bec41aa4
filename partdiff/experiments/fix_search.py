"""Searches for fixes by running them through the real pipeline.

Causes mask each other, so each round applies every proposal at once and diagnoses the result
afresh. Fixes can backfire, so each step is then left out in turn, for good unless it is missed.
"""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable

from partdiff.analysis.changes import Change, Changes, is_rewrite, merged
from partdiff.analysis.figures import Figures
from partdiff.analysis.judge import does_harm, is_slight, judge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.proposals import lag, proposals
from partdiff.analysis.results import Fix, FixStatus
from partdiff.catalog.shared_rewrites import BIND_PARAMS
from partdiff.experiments.models import Runnable
from partdiff.snapshot import Numerics, Remedy, SetOption, Snapshot

_ROUNDS = 5
_BIND = BIND_PARAMS.step()
_NOTHING: Change = frozenset()
_STATUS: dict[str, FixStatus] = {"equal": "confirmed", "different": "worse", "not-run": "untested"}


class _OutOfTimeError(Exception):
    pass


class FixSearch:
    def __init__(
        self,
        side: str,
        model: Runnable,
        baseline: Snapshot,
        reference: Snapshot | None,
        budget: float,
        progress: Callable[[str], None],
    ) -> None:
        self.ran_out_of_time = False
        self._model = model
        self._reference = reference if reference and reference.status == "ok" else None
        self._changes = Changes(side, baseline)
        self._deadline = time.monotonic() + budget
        self._progress = progress
        self._trials: dict[Change, PlacedGraph] = {_NOTHING: PlacedGraph(side, baseline)}
        self._checked: dict[tuple[str, ...], Numerics] = {}
        self._lags: dict[Change, int] = {}
        self._harmful: dict[Remedy, Change] = {}
        self._proposed: list[Remedy] = []

    def run(self) -> list[Fix]:
        found: dict[Change, Fix] = {}
        best = self._best_sound(set(), found)
        settings = frozenset(remedy for remedy in best if not is_rewrite(remedy))
        options: set[Remedy] = {remedy for remedy in settings if isinstance(remedy, SetOption)}
        try:
            if settings and settings != best and self._helps(settings):
                found[settings] = self._verified(settings)
        except _OutOfTimeError:
            pass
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
            guilty = (s for s in steps if self._numerics(frozenset([s])).status == "different")
            banned.update(list(guilty) or steps)
        return _NOTHING

    def _best(self, banned: set[Remedy]) -> Change:
        def leader() -> Change:
            allowed = [change for change in self._trials if not change & banned]
            return max(allowed, key=functools.cmp_to_key(self._prefer))

        try:
            self._pruned(self._grown(banned))
            self._pruned(leader())
        except _OutOfTimeError:
            pass
        return leader() if self._helps(leader()) else _NOTHING

    def _grown(self, banned: set[Remedy]) -> Change:
        current, offered = _NOTHING, set(banned)
        for _ in range(_ROUNDS):
            wanted = proposals(self._trial(current).snapshot, self._reference)
            fresh = [r for r in wanted if r not in offered and self._changes.possible(r)]
            if not fresh:
                break
            self._proposed += fresh
            together = merged(current, fresh)
            offered.update(together)
            if self._trial(together).ok or len(fresh) == 1:
                current = (
                    together if self._trial(together).ok or not self._trial(current).ok else current
                )
                continue
            for remedy in fresh:  # one of them breaks the pipeline
                if self._trial(merged(current, [remedy])).ok:
                    current = merged(current, [remedy])
        return current

    def _pruned(self, change: Change) -> Change:
        """Rewrites go before settings, and afterthoughts before what was proposed first."""
        for remedy in sorted(change, key=lambda r: (not is_rewrite(r), -self._proposed.index(r))):
            if remedy == _BIND and sum(map(is_rewrite, change)) > 1:
                continue  # every rewrite binds the weights, so leaving it out would show nothing
            verdict = self._verdict(change - {remedy}, change)
            if verdict > 0 and does_harm(self._figures(change), self._figures(change - {remedy})):
                self._harmful.setdefault(remedy, change)
            if verdict >= 0:
                change -= {remedy}
        return change

    def _prefer(self, first: Change, second: Change) -> int:
        def effort(change: Change) -> tuple[int, int]:
            return sum(map(is_rewrite, change)), len(change)

        simpler = (effort(first) < effort(second)) - (effort(first) > effort(second))
        return self._verdict(first, second) or simpler

    def _verdict(self, first: Change, second: Change) -> int:
        """Between two fixes, a slight gain counts only if it narrows the gap to the reference."""
        figures = self._figures(first), self._figures(second)
        if first and second and is_slight(*figures) and self._lag(first) == self._lag(second):
            return 0
        return judge(*figures)

    def _lag(self, change: Change) -> int:
        if self._reference is None:
            return 0
        if change not in self._lags:
            self._lags[change] = lag(self._trials[change].snapshot, self._reference)
        return self._lags[change]

    def _helps(self, change: Change) -> bool:
        return judge(self._figures(change), self._figures(_NOTHING)) > 0

    def _figures(self, change: Change) -> Figures:
        return self._trial(change).figures

    def _trial(self, change: Change) -> PlacedGraph:
        if change not in self._trials:
            left = self._deadline - time.monotonic()
            if left > 0:
                self._progress(f"trying: {self._changes.summary(change)}")
                settings = self._changes.settings(change)
                pipeline = dataclasses.replace(self._model.pipeline, settings=settings)
                snapshot = self._model.session.snapshot(pipeline, left)
            if left <= 0 or (snapshot.status == "timeout" and time.monotonic() >= self._deadline):
                self.ran_out_of_time = True
                raise _OutOfTimeError
            self._trials[change] = PlacedGraph(self._changes.side, snapshot)
        return self._trials[change]

    def _numerics(self, change: Change) -> Numerics:
        steps = tuple(self._changes.settings(change).before)
        if steps not in self._checked:
            self._checked[steps] = self._model.session.compare(self._changes.base.before, [*steps])
        return self._checked[steps]

    def _verified(self, change: Change) -> Fix:
        numerics = self._numerics(change) if any(map(is_rewrite, change)) else None
        fix = self._fix(change, _STATUS[numerics.status] if numerics else "confirmed")
        fix.numerics = numerics
        if self._reference is not None:
            fix.closes_gap = self._lag(change) == 0
        return fix

    def _fix(self, change: Change, status: FixStatus) -> Fix:
        trial = self._trials[change]
        fix = self._changes.fix(change, status, trial.snapshot.prepare)
        fix.after = trial.figures
        return fix

    def _rejected(self, found: dict[Change, Fix]) -> list[Fix]:
        """What did harm and, if nothing helped, the widest try that did no good."""
        fixes = []
        for remedy, change in self._harmful.items():
            if not any(remedy in kept for kept in found) and change not in found:
                fixes.append(self._fix(change, "worse"))
                if len(change) > 1:
                    fixes[-1].summary = f"also {self._changes.summary(frozenset([remedy]))}"
        widest = max(self._trials, key=len)
        if widest and not found and not fixes:
            harmful = does_harm(self._figures(widest), self._figures(_NOTHING))
            fixes.append(self._fix(widest, "worse" if harmful else "no-effect"))
        return fixes
