"""Runs one side's pipeline with changes or assumptions, each once, within the time budget."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain
from partdiff.analysis.fixes.changes import Change, Changes
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import FailedExperiment, Finding
from partdiff.analysis.wording.english import operators
from partdiff.catalog.writing import SLIM
from partdiff.experiments.ahead import Ahead
from partdiff.experiments.models import Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.snapshot import Numerics, Snapshot

NOTHING: Change = frozenset()


@dataclass(frozen=True)
class Assumption:
    """The backend takes these operators, by `Node.judged_as`."""

    numbers: frozenset[int]


@dataclass(frozen=True)
class NumericCheck:
    """The numeric check of these `--before` steps."""

    steps: tuple[str, ...]


Trial = Change | Assumption | NumericCheck


class OutOfTimeError(Exception):
    pass


class Trials:
    def __init__(
        self,
        model: Runnable,
        baseline: PlacedGraph,
        reference: PlacedGraph | None,
        budget: float,
        progress: Callable[[str], None],
    ) -> None:
        self.model, self.baseline, self.known = model, baseline, Knowledge()
        self.reference = reference if reference and reference.ok else None
        self.changes = Changes(baseline.name, baseline.snapshot)
        self.changed: dict[Change, PlacedGraph] = {NOTHING: baseline}
        self.failures: list[FailedExperiment] = []
        """The runs of the pipeline that gave no result."""
        self._assumed: dict[Assumption, PlacedGraph] = {Assumption(frozenset()): baseline}
        self._checked: dict[NumericCheck, Numerics] = {}
        self._ahead = Ahead(model)
        self._views: dict[PlacedGraph, View] = {}
        self._findings: dict[PlacedGraph, list[Finding]] = {}
        self._budget, self._progress = budget, progress
        self.restart_clock()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._budget

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def with_change(self, change: Change) -> PlacedGraph:
        if change not in self.changed:
            self.changed[change] = self._run(change, self.changes.summary(change))
        return self.changed[change]

    def assuming(self, numbers: Iterable[int]) -> PlacedGraph:
        key = Assumption(frozenset(numbers))
        if key not in self._assumed:
            assumed = (n for n in self.baseline.graph.nodes if n.judged_as in key.numbers)
            self._assumed[key] = self._run(key, f"assume support for {operators(assumed)}")
        return self._assumed[key]

    def has_failed(self, trial: Change | Assumption) -> bool:
        """Whether it was run and gave no placement, although the model itself gives one."""
        ran = self._assumed.get(trial) if isinstance(trial, Assumption) else self.changed.get(trial)
        return ran is not None and self.baseline.ok and not ran.ok

    def check_of(self, change: Change) -> NumericCheck:
        return NumericCheck(tuple(self.changes.settings(change).before))

    def numerics(self, change: Change) -> Numerics:
        key = self.check_of(change)
        if key not in self._checked:
            self._checked[key] = self._result(
                key, f"the numbers of: {self.changes.summary(change)}"
            )
        return self._checked[key]

    def expect(self, trials: Iterable[Trial]) -> None:
        """What will probably be asked for next, in that order."""
        done = {*self.changed, *self._assumed, *self._checked}
        wanted = [each for each in trials if each not in done and self.seconds_left > 0]
        self._ahead.expect({each: functools.partial(self._work, each) for each in wanted})

    def close(self) -> None:
        self._ahead.close()

    def view(self, trial: PlacedGraph) -> View | None:
        if self.reference is not None and trial.ok and trial not in self._views:
            self._views[trial] = Comparison(trial, self.reference).left
        return self._views.get(trial)

    def findings(self, trial: PlacedGraph) -> list[Finding]:
        """Why the trial still lags or, without a reference, why anything is still on the host."""
        if trial not in self._findings:
            self._findings[trial] = explain(trial, self.view(trial), self.known_of(trial))[0]
        return self._findings[trial]

    def known_of(self, trial: PlacedGraph) -> Knowledge:
        """Fragments belong to the imported graph, which only onnxslim changes."""
        slimmed = [SLIM in each.snapshot.settings.before for each in (trial, self.baseline)]
        same = slimmed[0] == slimmed[1]
        return Knowledge(self.known.counterparts, self.known.identities) if same else Knowledge()

    def _run(self, trial: Change | Assumption, doing: str) -> PlacedGraph:
        side, name = self.baseline.name, f"the trial to {doing}"
        snapshot = self._result(trial, doing) if self.seconds_left > 0 else None
        by_budget = self.seconds_left <= 0 or self._budget <= self.model.session.timeout
        if snapshot is None or (snapshot.status == "timeout" and by_budget):
            if all(each.status != "out-of-budget" for each in self.failures):
                reason = (
                    f"the trials were stopped after {self._budget:g} s, so a cause may be "
                    "untested, and a fix may have steps that it does not need"
                )
                self.failures.append(FailedExperiment(side, name, "out-of-budget", reason))
            raise OutOfTimeError
        # Where the model itself fails in this way, the trial has shown that it still does.
        if snapshot.failure and snapshot.status != self.baseline.snapshot.status:
            reason = snapshot.failure.cause
            if snapshot.failure.pass_name:
                reason = f"in {snapshot.failure.pass_name}, {reason}"
            self.failures.append(FailedExperiment(side, name, snapshot.status, reason))
        return PlacedGraph(side, snapshot, self.baseline.label)

    def _result(self, trial: Trial, doing: str) -> Any:
        done = len(self.changed) + len(self._assumed) + len(self._checked) - 2
        left = len({trial, *self._ahead.planned})
        self._progress(f"trying, {done} done and about {left} left: {doing}")
        return self._ahead.result(trial, functools.partial(self._work, trial))

    def _work(self, trial: Trial, model: Runnable) -> Snapshot | Numerics:
        if isinstance(trial, NumericCheck):
            return check_steps(model, self.changes.base.before, [*trial.steps])
        if isinstance(trial, Assumption):
            change, assumed = NOTHING, sorted(trial.numbers)
        else:
            change, assumed = trial, []
        pipeline = replace(model.pipeline, settings=self.changes.settings(change), assumed=assumed)
        return model.session.snapshot(pipeline, self.seconds_left)
