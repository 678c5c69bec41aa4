"""Runs one side's pipeline with changes or assumptions, each once, within the time budget."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from partdiff.analysis.changes import Change, Changes
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.explain import explain
from partdiff.analysis.knowledge import Knowledge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.catalog.writing import SLIM
from partdiff.experiments.models import Runnable

NOTHING: Change = frozenset()


class OutOfTimeError(Exception):
    pass


class Trials:
    def __init__(
        self,
        model: Runnable,
        baseline: PlacedGraph,
        reference: PlacedGraph | None,
        known: Knowledge,
        budget: float,
        progress: Callable[[str], None],
    ) -> None:
        self.model, self.baseline, self.known = model, baseline, known
        self.reference = reference if reference and reference.ok else None
        self.changes = Changes(baseline.name, baseline.snapshot)
        self.changed: dict[Change, PlacedGraph] = {NOTHING: baseline}
        self.ran_out_of_time = False
        self._assumed: dict[frozenset[int], PlacedGraph] = {frozenset(): baseline}
        self._views: dict[PlacedGraph, View] = {}
        self._findings: dict[PlacedGraph, list[Finding]] = {}
        self._deadline = time.monotonic() + budget
        self._progress = progress

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def with_change(self, change: Change) -> PlacedGraph:
        if change not in self.changed:
            self.changed[change] = self._run(change, [], self.changes.summary(change))
        return self.changed[change]

    def assuming(self, numbers: Iterable[int]) -> PlacedGraph:
        """With these operators taken by the backend, by `Node.judged_as`."""
        key = frozenset(numbers)
        if key not in self._assumed:
            self._assumed[key] = self._run(NOTHING, sorted(key), "assume support")
        return self._assumed[key]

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
        return Knowledge(self.known.rivals, self.known.identities) if same else Knowledge()

    def _run(self, change: Change, assumed: list[int], doing: str) -> PlacedGraph:
        if (left := self.seconds_left) > 0:
            self._progress(f"trying: {doing}")
            settings = self.changes.settings(change)
            pipeline = replace(self.model.pipeline, settings=settings, assumed=assumed)
            snapshot = self.model.session.snapshot(pipeline, left)
        if left <= 0 or (snapshot.status == "timeout" and self.seconds_left <= 0):
            self.ran_out_of_time = True
            raise OutOfTimeError
        return PlacedGraph(self.baseline.name, snapshot, self.baseline.label)
