"""From a report of hypotheses to one with experiments, for `show`, `diff` and the gate alike."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.conclude import revised
from partdiff.analysis.fixes.proposals import untested_fixes
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import FailedExperiment, Finding, Fix, Report, Unexplained
from partdiff.config import Config
from partdiff.experiments.cause_tests import CauseTests
from partdiff.experiments.computations import learn
from partdiff.experiments.culprit import with_culprits
from partdiff.experiments.failures import failed_task, with_failures
from partdiff.experiments.fix_search import FixSearch
from partdiff.experiments.models import OpenedModel, Runnable, at_once
from partdiff.experiments.numerics import check_steps
from partdiff.experiments.trials import Assumption, Trials

R = TypeVar("R", bound=Report)


def investigate(report: R, models: Sequence[OpenedModel], config: Config, only: str = "") -> R:
    """A new report, with what experiments on these models' sides showed. `only` names a side."""
    if not config.fixes:
        return report
    config.on_partitioned(report)
    with contextlib.closing(Investigation(report, models, config, only)) as investigation:
        tested = with_culprits(investigation.with_tested_causes(report), models, config.fix_budget)
        return with_failures(investigation.with_fixes(tested), investigation.failures())


class Investigation:
    def __init__(
        self, report: Report, models: Sequence[OpenedModel], config: Config, only: str
    ) -> None:
        self._models, self._config = [m for m in models if only in ("", m.side)], config
        self._sides = {s.name: PlacedGraph(s.name, s.snapshot, s.label) for s in report.sides}
        runnable = {m.side: m.content for m in models if isinstance(m.content, Runnable)}
        self._runnable = runnable
        for model in runnable.values():
            model.session.failures.clear()  # those of earlier work are not this report's
        self._trials: Mapping[str, Trials] = {
            name: Trials(
                model,
                self._sides[name],
                next((side for side in self._sides.values() if side.name != name), None),
                config.fix_budget,
                functools.partial(config.on_progress, name),
            )
            for name, model in runnable.items()
            if self._sides[name].snapshot.settings.backend and self._is_explained(report, name)
            if only in ("", name)
        }

    def close(self) -> None:
        for trials in self._trials.values():
            trials.close()

    def failures(self) -> list[FailedExperiment]:
        """Every experiment so far that gave no result."""
        found = []
        for side, model in self._runnable.items():
            found += [failed_task(side, failure) for failure in model.session.failures]
            found += self._trials[side].failures if side in self._trials else []
        return found

    def with_tested_causes(self, report: R) -> R:
        for trials in self._trials.values():  # remedies depend on what is yet to be learned
            likely = CauseTests(trials).likely_trials()
            trials.expect([each for each in likely if isinstance(each, Assumption)][:1])
        known = learn(report, self._runnable, self._config.fix_budget)
        for name, trials in self._trials.items():
            trials.known = known[name]
            trials.restart_clock()

        def test(model: OpenedModel) -> tuple[list[Finding], list[Unexplained]] | None:
            trials = self._trials.get(model.side)
            if trials is None:
                return None
            tests = CauseTests(trials)
            search = FixSearch(trials, tests.findings)
            trials.expect([*tests.likely_trials(), *search.likely_trials()])
            return tests.run()

        results = zip(self._models, at_once(self._models, test), strict=True)
        tested = {model.side: result for model, result in results if result}
        report = revised(report, list(self._sides.values()), tested, known)
        notes = filter(None, at_once(self._models, self._about_the_users_steps))
        return replace(report, notes=[*report.notes, *notes])

    def _about_the_users_steps(self, model: OpenedModel) -> str:
        side = self._sides[model.side]
        steps = side.snapshot.settings.before
        if not (steps and side.ok and isinstance(model.content, Runnable)):
            return ""
        numerics = check_steps(model.content, [], steps)
        given = f"--before {', '.join(steps)}"
        if numerics.status == "not-run":
            return f"{side.label}: {given} could not be checked: {numerics.reason}."
        if numerics.status == "equal":
            return ""
        by = numerics.reason or f"by up to {numerics.relative_error:.2g} of the largest value"
        return f"{side.label}: {given} changes the model's results ({by})."

    def with_fixes(self, report: R) -> R:
        def search(model: OpenedModel) -> list[Fix]:
            own = [finding for finding in report.findings if finding.side == model.side]
            trials = self._trials.get(model.side)
            if trials is None:
                return untested_fixes(model.side, report.side(model.side).snapshot, own)
            roots = [f for f in own if f.role == "root" and f.code != "different-models"]
            wanted = roots or (trials.reference is None and any(f.remedies for f in own))
            fixes = FixSearch(trials, own).run() if wanted else []
            trials.expect([])
            self._config.on_progress(model.side, "done")
            return fixes

        fixes = [fix for found in at_once(self._models, search) for fix in found]
        return replace(report, fixes=fixes)

    def _is_explained(self, report: Report, name: str) -> bool:
        """A side is not compared with one that failed."""
        return not report.failed or not self._sides[name].ok
