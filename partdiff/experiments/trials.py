"""Runs one side's pipeline with changes or assumptions, each once, within the time budget."""

from __future__ import annotations

import functools
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain
from partdiff.analysis.figures import totals
from partdiff.analysis.fixes.changes import Change, Changes
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import FailedExperiment, Finding
from partdiff.analysis.wording.english import operators
from partdiff.experiments.ahead import Ahead
from partdiff.experiments.models import Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.protocol.writing import SLIM
from partdiff.snapshot import Numerics, Snapshot

NOTHING: Change = frozenset()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assumption:
    """The backend takes these operators, by `Node.judged_as`."""

    numbers: frozenset[int]


@dataclass(frozen=True)
class NumericCheck:
    """Whether the model computes the same after these `--before` steps."""

    steps: tuple[str, ...]


Trial = Change | Assumption | NumericCheck


class OutOfTimeError(Exception):
    """The budget is spent, so a trial that has not been run yet will not be."""


class Trials:
    """Every run of one side's pipeline after the first, which is the `baseline`.

    `reference` is the other side of a diff, and `view` compares the baseline with it.
    """

    def __init__(
        self,
        model: Runnable,
        baseline: PlacedGraph,
        reference: PlacedGraph | None,
        view: View | None,
        budget: float,
        progress: Callable[[str], None],
    ) -> None:
        self.model = model
        self.baseline = baseline
        self.reference = reference if reference and reference.ok else None
        self.known = Knowledge()
        self.changes = Changes(baseline.name, baseline.snapshot)
        self.changed: dict[Change, PlacedGraph] = {NOTHING: baseline}
        """The result of each change that was run, in that order."""
        self.failures: list[FailedExperiment] = []
        """The runs of the pipeline that gave no result."""
        self._assumed: dict[Assumption, PlacedGraph] = {Assumption(frozenset()): baseline}
        self._checked: dict[NumericCheck, Numerics] = {}
        self._without_result: set[Change | Assumption] = set()
        self._ahead: Ahead[Snapshot | Numerics] = Ahead(model)
        self._views: dict[PlacedGraph, View] = {baseline: view} if view else {}
        self._findings: dict[PlacedGraph, list[Finding]] = {}
        self._budget = budget
        self._progress = progress
        self.restart_clock()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._budget

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def with_change(self, change: Change) -> PlacedGraph:
        """The run with this change, even one that failed. May raise `OutOfTimeError`."""
        if change not in self.changed:
            self.changed[change] = self._run(change, self.changes.summary(change))
        return self.changed[change]

    def placement(self, trial: Change | Assumption) -> PlacedGraph | None:
        """The partitioned graph, or None if the run failed or there was no time for it."""
        try:
            run = (
                self._assuming(trial) if isinstance(trial, Assumption) else self.with_change(trial)
            )
        except OutOfTimeError:
            return None
        return run if run.ok else None

    def gave_no_result(self, trial: Change | Assumption) -> bool:
        """Whether it was asked for, and then crashed, raised an error or ran out of time."""
        return trial in self._without_result

    def check_of(self, change: Change) -> NumericCheck:
        return NumericCheck(tuple(self.changes.settings(change).before))

    def numerics(self, change: Change) -> Numerics:
        """Whether the change keeps the model's outputs. The budget never cuts this off."""
        check = self.check_of(change)
        if check not in self._checked:
            summary = self.changes.summary(change)
            numerics = self._result(check, f"the numbers of: {summary}")
            assert isinstance(numerics, Numerics)
            _log.info("%s: outputs after '%s': %s", self.baseline.name, summary, numerics.status)
            self._checked[check] = numerics
        return self._checked[check]

    def expect(self, trials: Iterable[Trial]) -> None:
        """What will probably be asked for next, in that order, so that spare cores can start."""
        done = {*self.changed, *self._assumed, *self._checked}
        wanted = [each for each in trials if each not in done and self.seconds_left > 0]
        self._ahead.expect({each: functools.partial(self._work, each) for each in wanted})

    def close(self) -> None:
        self._ahead.close()

    def view(self, trial: PlacedGraph) -> View | None:
        """A run compared with the reference, if there is one."""
        if self.reference is not None and trial.ok and trial not in self._views:
            self._views[trial] = Comparison(trial, self.reference).left
        return self._views.get(trial)

    def findings(self, trial: PlacedGraph) -> list[Finding]:
        """Why the trial still lags or, without a reference, why anything is still on the host."""
        if trial not in self._findings:
            self._findings[trial] = explain(trial, self.view(trial), self.known_of(trial)).findings
        return self._findings[trial]

    def known_of(self, trial: PlacedGraph) -> Knowledge:
        """Fragments belong to the imported graph, which only onnxslim changes."""
        slimmed = [SLIM in each.snapshot.settings.before for each in (trial, self.baseline)]
        if slimmed[0] != slimmed[1]:
            return Knowledge()
        if trial.ok and self.reference is None:  # the other side failed, so nothing is compared
            return Knowledge(identities=self.known.identities)
        return Knowledge(self.known.counterparts, self.known.identities)

    def _assuming(self, assumption: Assumption) -> PlacedGraph:
        if assumption not in self._assumed:
            nodes = (n for n in self.baseline.graph.nodes if n.judged_as in assumption.numbers)
            doing = f"assume support for {operators(nodes)}"
            self._assumed[assumption] = self._run(assumption, doing)
        return self._assumed[assumption]

    def _run(self, trial: Change | Assumption, doing: str) -> PlacedGraph:
        side, name = self.baseline.name, f"the trial to {doing}"
        if self.seconds_left <= 0:
            raise self._out_of_time(trial, name)
        snapshot = self._result(trial, doing)
        assert isinstance(snapshot, Snapshot)
        by_budget = self.seconds_left <= 0 or self._budget <= self.model.session.timeout
        if snapshot.status == "timeout" and by_budget:
            raise self._out_of_time(trial, name)
        # Where the model itself fails in this way, the trial has shown that it still does.
        if snapshot.status != "ok" and snapshot.status != self.baseline.snapshot.status:
            assert snapshot.failure is not None
            reason = snapshot.failure.cause
            if snapshot.failure.pass_name:
                reason = f"in {snapshot.failure.pass_name}, {reason}"
            self.failures.append(FailedExperiment(side, name, snapshot.status, reason))
            self._without_result.add(trial)
        run = PlacedGraph(side, snapshot, self.baseline.label)
        _log.info("%s: %s: %s", side, name, totals(run.figures) if run.ok else snapshot.status)
        return run

    def _out_of_time(self, trial: Change | Assumption, name: str) -> OutOfTimeError:
        """Only the first trial that the budget stops is named. The rest follow from that."""
        self._without_result.add(trial)
        if all(each.status != "out-of-budget" for each in self.failures):
            reason = (
                f"the trials were stopped after {self._budget:g} s, so a cause may be "
                "untested, and a fix may have steps that it does not need"
            )
            self.failures.append(
                FailedExperiment(self.baseline.name, name, "out-of-budget", reason)
            )
            _log.info("%s: the budget ran out at %s", self.baseline.name, name)
        self._deadline = min(self._deadline, time.monotonic())
        return OutOfTimeError()

    def _result(self, trial: Trial, doing: str) -> Snapshot | Numerics:
        # The baseline is in two of these tables, and is no trial.
        done = len(self.changed) + len(self._assumed) + len(self._checked) - 2
        left = len({trial, *self._ahead.planned})
        self._progress(f"trying, {done} done and about {left} left: {doing}")
        return self._ahead.result(trial, functools.partial(self._work, trial))

    def _work(self, trial: Trial, model: Runnable) -> Snapshot | Numerics:
        """Runs in the caller's thread or, for a trial that is only expected, in another."""
        if isinstance(trial, NumericCheck):
            return check_steps(model, self.changes.base.before, [*trial.steps])
        if isinstance(trial, Assumption):
            change, assumed = NOTHING, sorted(trial.numbers)
        else:
            change, assumed = trial, []
        pipeline = replace(model.pipeline, settings=self.changes.settings(change), assumed=assumed)
        return model.session.snapshot(pipeline, self.seconds_left)
