"""Runs one side's pipeline with changes or assumptions, each once, within the time budget."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from partdiff.analysis import repeats
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.compare.judge import judge
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain
from partdiff.analysis.figures import totals
from partdiff.analysis.fixes.changes import Change, Changes
from partdiff.analysis.fixes.outcomes import gain, successors
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import FailedExperiment, Finding
from partdiff.analysis.wording.english import operators
from partdiff.experiments.ahead import Ahead, Job
from partdiff.experiments.budget import Budget, OutOfTimeError
from partdiff.experiments.models import Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.experiments.trial_kinds import (
    NOTHING,
    Assumption,
    InOrder,
    NumericCheck,
    OneRepeat,
    Run,
    Trial,
)
from partdiff.protocol.writing import SLIM
from partdiff.runner.transcript import OVER_BUDGET
from partdiff.snapshot import Node, Numerics, Snapshot

_log = logging.getLogger(__name__)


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
        self.plan_steps: tuple[Change, ...] = ()
        """Once a fix is found, support is assumed on top of it, for what it leaves."""
        self.changes = Changes(baseline.name, baseline.snapshot)
        self.changed: dict[Change, PlacedGraph] = {NOTHING: baseline}
        """The result of each change that was run, in that order."""
        self.failures: list[FailedExperiment] = []
        """The runs of the pipeline that gave no result."""
        self._others: dict[Run, PlacedGraph] = {}
        self._checked: dict[NumericCheck, Numerics] = {}
        self._without_result: set[Run] = set()
        self._ahead: Ahead[Snapshot | Numerics] = Ahead(model)
        self._views: dict[PlacedGraph, View] = {baseline: view} if view else {}
        self._findings: dict[PlacedGraph, list[Finding]] = {}
        self._budget = Budget(model.session, budget)
        self._progress = progress
        self._short: Trials | None = None
        self.start_budget()

    def start_budget(self) -> None:
        self._budget.spent_before = self.model.session.cpu_seconds

    @contextlib.contextmanager
    def past_the_budget(self) -> Iterator[None]:
        """For confirming a fix that was found. Without that, the search would be lost."""
        self._budget.applies = False
        try:
            yield
        finally:
            self._budget.applies = True

    @functools.cached_property
    def shorter(self) -> repeats.Skips:
        """How to leave out the repeats of this model's blocks. Empty if that is not worthwhile."""
        imported = self.baseline.snapshot.imported
        is_whole = self.baseline.ok and not self.model.pipeline.skips
        can_skip = is_whole and self.model.engine.imports_models
        return repeats.skips(imported) if imported and can_skip else []

    def on_one_repeat(self) -> Trials | None:
        """The trials of the model without its repeats. Their figures never reach a report."""
        if self._short is None and self.shorter and not self._budget.is_spent:
            self._progress("trying one repeat of each block")
            snapshot = self._ahead.result(OneRepeat(), functools.partial(self._work, OneRepeat()))
            assert isinstance(snapshot, Snapshot)
            first = PlacedGraph(self.baseline.name, snapshot, self.baseline.label)
            _log.info("%s: one repeat of each block: %s", first.name, _outcome(first))
            if first.ok:
                model = self._without_repeats(self.model)
                self._short = Trials(model, first, None, None, 0, self._progress)
                self._short._budget, self._short.failures = self._budget, self.failures
                self._short.known = self.known
            else:
                self.shorter = []
        return self._short

    def with_change(self, change: Change) -> PlacedGraph:
        """The run with this change, even one that failed. May raise `OutOfTimeError`."""
        if change not in self.changed:
            self.changed[change] = self._run(change, self.changes.summary(change))
        return self.changed[change]

    def with_steps(self, steps: Sequence[Change]) -> PlacedGraph:
        """The run that a user gets by adding each step's flags after those of the one before."""
        trial = self.in_order(steps)
        if not isinstance(trial, InOrder):
            return self.with_change(trial)
        if trial not in self._others:
            self._others[trial] = self._run(trial, self.changes.summary(*steps))
        return self._others[trial]

    def in_order(self, steps: Sequence[Change]) -> Change | InOrder:
        together = NOTHING.union(*steps)
        is_usual = self.changes.settings(*steps) == self.changes.settings(together)
        return together if is_usual else InOrder(tuple(steps))

    def placement(self, trial: Change | Assumption) -> PlacedGraph | None:
        """The partitioned graph, or None if the run failed or there was no time for it.

        A change that does nothing for one repeat of each block is not run on the whole model.
        """
        try:
            if isinstance(trial, Assumption):
                run = self._with_support(trial)
            elif trial in self.changed or self.is_promising(trial):
                run = self.with_change(trial)
            else:
                return None
        except OutOfTimeError:
            return None
        return run if run.ok else None

    def is_promising(self, change: Change) -> bool:
        """False if the model has repeats, and the change does nothing for one repeat of each."""
        short = self.on_one_repeat()
        if short is None or SLIM in self.changes.settings(change).before:
            return True
        placed = short.placement(change)
        if placed is None or judge(placed.figures, short.baseline.figures) <= 0:
            return False
        # Beside a fix, a few operators fewer on the host are not worth a run of the whole model.
        return not self.plan_steps or gain(short.baseline, placed).counts

    def expect_on_one_repeat(self, trials: Iterable[Change | Assumption]) -> None:
        """What `is_promising` and `may_gain` will be asked about next."""
        short, wanted = self.on_one_repeat(), list(trials)
        if short is not None:
            with contextlib.suppress(OutOfTimeError):
                short.expect(
                    self._for_short(short, each) if isinstance(each, Assumption) else each
                    for each in wanted
                )

    def assuming(
        self, nodes: Sequence[Node], of: PlacedGraph, after: tuple[Change, ...]
    ) -> Assumption:
        """Support for those of a run's operators that are still refused after these steps."""
        placed = self.with_steps(after)
        heirs = nodes if placed is of else successors(nodes, of, placed)
        numbers = {node.judged_as for node in heirs if not placed.supported(node)}
        return Assumption(frozenset(each for each in numbers if each is not None), after)

    def may_gain(self, assumption: Assumption, beyond: Assumption | None = None) -> bool:
        """False if the model has repeats, and assuming this wins nothing on one repeat of each.

        With `beyond`, nothing more than that other assumption wins.
        """
        short = self.on_one_repeat()
        if short is None or (assumption in self._others and beyond is None):
            return True
        try:
            runs = [
                self._on_short(short, each)
                for each in (assumption, beyond or replace(assumption, numbers=frozenset()))
            ]
        except OutOfTimeError:
            return True
        with_it, without = runs
        return not (with_it and without) or gain(short.baseline, with_it, without).counts

    def _on_short(self, short: Trials, assumption: Assumption) -> PlacedGraph | None:
        """None if the run fails, or if the short model lacks a kind of these operators."""
        nodes, own = self._assumed_nodes(assumption), self._for_short(short, assumption)
        if not {node.op for node in nodes} <= {node.op for node in short._assumed_nodes(own)}:
            return None
        return short.placement(own)

    def _for_short(self, short: Trials, assumption: Assumption) -> Assumption:
        nodes = self._assumed_nodes(assumption)
        return short.assuming(nodes, self.with_steps(assumption.after), assumption.after)

    def _assumed_nodes(self, assumption: Assumption) -> list[Node]:
        nodes = self.with_steps(assumption.after).graph.nodes
        return [node for node in nodes if node.judged_as in assumption.numbers]

    def gave_no_result(self, trial: Change | Assumption) -> bool:
        """Whether it was asked for, and then crashed, raised an error or ran out of time."""
        on_short = self._short is not None and self._short.gave_no_result(trial)
        return on_short or trial in self._without_result

    def check_of(self, steps: Sequence[Change]) -> NumericCheck:
        return NumericCheck(tuple(self.changes.settings(*steps).before))

    def numerics(self, steps: Sequence[Change]) -> Numerics:
        """Whether the steps keep the model's outputs. The budget never cuts this off."""
        check = self.check_of(steps)
        if check not in self._checked:
            summary = self.changes.summary(*steps)
            numerics = self._result(check, f"the numbers of: {summary}")
            assert isinstance(numerics, Numerics)
            _log.info("%s: outputs after '%s': %s", self.baseline.name, summary, numerics.status)
            self._checked[check] = numerics
        return self._checked[check]

    def expect(self, trials: Iterable[Trial]) -> None:
        """What will probably be asked for next, in that order, so that spare cores can start."""
        self._ahead.expect(self._jobs(trials))

    def expect_later(self, trials: Iterable[Trial]) -> None:
        """What will probably be asked for later. No other expectation stops these."""
        self._ahead.expect_later(self._jobs(trials))

    def expect_promising(self, trials: Sequence[Change | Assumption], *then: Trial) -> None:
        """Tries each on one repeat of each block now, and expects on the whole those that gain."""
        self.expect_on_one_repeat(trials)
        promising = [
            each
            for each in trials
            if (self.may_gain(each) if isinstance(each, Assumption) else self.is_promising(each))
        ]
        self.expect([*promising, *then])

    def _jobs(self, trials: Iterable[Trial]) -> dict[Hashable, Job[Snapshot | Numerics]]:
        done: set[Trial] = {*self.changed, *self._others, *self._checked}
        if self._short or not self.shorter:
            done.add(OneRepeat())
        wanted = [each for each in trials if each not in done and not self._budget.is_spent]
        wanted = [each for each in wanted if not isinstance(each, Assumption) or each.numbers]
        return {each: functools.partial(self._work, each) for each in wanted}

    def close(self) -> None:
        self._ahead.close()
        if self._short:
            self._short.close()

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

    def _with_support(self, assumption: Assumption) -> PlacedGraph:
        if not assumption.numbers:
            return self.with_steps(assumption.after)
        if assumption not in self._others:
            doing = f"assume support for {operators(self._assumed_nodes(assumption))}"
            self._others[assumption] = self._run(assumption, doing)
        return self._others[assumption]

    def _run(self, trial: Run, doing: str) -> PlacedGraph:
        side, name = self.baseline.name, f"the trial to {doing}"
        if self._budget.is_spent:
            raise self._out_of_time(trial, name)
        snapshot = self._result(trial, doing)
        assert isinstance(snapshot, Snapshot)
        if snapshot.failure and snapshot.failure.cause == OVER_BUDGET:
            if self._budget.applies:
                raise self._out_of_time(trial, name)
            snapshot = self._partition(trial, self.model)  # it may have started within the budget
        # Where the model itself fails in this way, the trial has shown that it still does.
        if snapshot.status != "ok" and snapshot.status != self.baseline.snapshot.status:
            assert snapshot.failure is not None
            reason = snapshot.failure.cause
            if snapshot.failure.pass_name:
                reason = f"in {snapshot.failure.pass_name}, {reason}"
            self.failures.append(FailedExperiment(side, name, snapshot.status, reason))
            self._without_result.add(trial)
        run = PlacedGraph(side, snapshot, self.baseline.label)
        _log.info("%s: %s: %s", side, name, _outcome(run))
        return run

    def _out_of_time(self, trial: Run, name: str) -> OutOfTimeError:
        """Only the first trial that the budget stops is named. The rest follow from that."""
        self._without_result.add(trial)
        if all(each.status != "out-of-budget" for each in self.failures):
            reason = (
                f"the trials were stopped after {self._budget.seconds:g} s of processor time, so a "
                "cause may be untested, and a fix may have steps that it does not need"
            )
            self.failures.append(
                FailedExperiment(self.baseline.name, name, "out-of-budget", reason)
            )
            _log.info("%s: the budget ran out at %s", self.baseline.name, name)
        self._budget.use_up()
        return OutOfTimeError()

    def _result(self, trial: Trial, doing: str) -> Snapshot | Numerics:
        done = len(self.changed) + len(self._others) + len(self._checked) - 1  # not the baseline
        left = len({trial, *self._ahead.planned})
        self._progress(f"trying, {done} done and about {left} left: {doing}")
        return self._ahead.result(trial, functools.partial(self._work, trial))

    def _work(self, trial: Trial, model: Runnable) -> Snapshot | Numerics:
        """Runs in the caller's thread or, for a trial that is only expected, in another."""
        if isinstance(trial, NumericCheck):
            return check_steps(model, self.changes.base.before, [*trial.steps])
        if isinstance(trial, OneRepeat):
            return self._partition(NOTHING, self._without_repeats(model))
        return self._partition(trial, model)

    def _partition(self, trial: Run, model: Runnable) -> Snapshot:
        if isinstance(trial, Assumption):
            changes, assumed = trial.after, sorted(trial.numbers)
        else:
            changes, assumed = trial.changes if isinstance(trial, InOrder) else (trial,), []
        pipeline = replace(
            model.pipeline, settings=self.changes.settings(*changes), assumed=assumed
        )
        return model.session.snapshot(pipeline, cpu_seconds=self._budget.limit)

    def _without_repeats(self, model: Runnable) -> Runnable:
        return replace(model, pipeline=replace(model.pipeline, skips=self.shorter))


def _outcome(run: PlacedGraph) -> str:
    return totals(run.figures) if run.ok else run.snapshot.status
