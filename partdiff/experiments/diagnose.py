"""From a report of hypotheses to one with experiments, for `show`, `diff` and the gate alike."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.causes import cause_of
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.conclude import revised
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain, may_change
from partdiff.analysis.fixes.ladder import Ladder
from partdiff.analysis.fixes.proposals import named_settings, untested_fixes
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Explanation, FailedExperiment, Finding, Fix, Report
from partdiff.config import Config
from partdiff.experiments.cause_tests import check_hypotheses
from partdiff.experiments.computations import learn
from partdiff.experiments.culprit import with_culprits
from partdiff.experiments.failures import failed_task, with_failures
from partdiff.experiments.models import OpenedModel, Runnable, at_once
from partdiff.experiments.numerics import check_steps
from partdiff.experiments.planning import Planner, first_trials
from partdiff.experiments.trial_kinds import OneRepeat
from partdiff.experiments.trials import Trials
from partdiff.experiments.tried_fixes import fixes_of

R = TypeVar("R", bound=Report)
_log = logging.getLogger(__name__)


def investigate(
    report: R,
    models: Sequence[OpenedModel],
    config: Config,
    only: str = "",
    for_a_file: bool = False,
) -> R:
    """A new report, with what experiments on these models' sides showed. `only` names a side.

    `for_a_file` asks for a fix without options too, since a model's file can hold none.
    """
    if not config.fixes:
        return report
    config.on_partitioned(report)
    with contextlib.closing(Investigation(report, models, config, only)) as investigation:
        known = investigation.run_fragments(report)
        report = investigation.with_tested_causes(report, known, for_a_file)
        report = investigation.with_users_steps_checked(report)
        report = with_culprits(report, models, config.fix_budget)
        return with_failures(investigation.with_fixes(report), investigation.failures())


class Investigation:
    """The experiments for one report. Testing causes and searching for fixes share their trials."""

    def __init__(
        self, report: Report, models: Sequence[OpenedModel], config: Config, only: str
    ) -> None:
        self._config = config
        self._models = [model for model in models if only in ("", model.side)]
        """Those that are examined. With `only`, the other one still lends its fragments."""
        self._runnable = {m.side: m.content for m in models if isinstance(m.content, Runnable)}
        for model in self._runnable.values():
            model.session.failures.clear()  # those of earlier work are not this report's

        self._sides = {s.name: PlacedGraph(s.name, s.snapshot, s.label) for s in report.sides}
        self._views: dict[str, View] = {}
        if len(self._sides) == 2 and not report.failed:
            comparison = Comparison(*self._sides.values())
            self._views = {"left": comparison.left, "right": comparison.right}

        self._plans: dict[str, list[Ladder]] = {}
        self._trials: dict[str, Trials] = {}
        for name in (model.side for model in self._models if model.side in self._runnable):
            side = self._sides[name]
            # A side is not compared with one that failed, so it has nothing to explain.
            if side.snapshot.settings.backend and not (report.failed and side.ok):
                other = next((each for each in self._sides.values() if each is not side), None)
                progress = functools.partial(config.on_progress, name)
                self._trials[name] = Trials(
                    self._runnable[name],
                    side,
                    other,
                    self._views.get(name),
                    config.fix_budget,
                    progress,
                )

    def close(self) -> None:
        for trials in self._trials.values():
            trials.close()

    def run_fragments(self, report: Report) -> Mapping[str, Knowledge]:
        """For each side, which of its fragments equal the other side's, or change nothing."""
        # Meanwhile a spare core tries the settings. Rewrites depend on what is learned here.
        for name, trials in self._trials.items():
            findings = report.side(name).hypotheses.findings
            trials.expect([named_settings(trials.changes, findings)])
            if findings:
                trials.expect_later([OneRepeat()])
        return learn(report, self._runnable, self._config.fix_budget)

    def with_tested_causes(self, report: R, known: Mapping[str, Knowledge], for_a_file: bool) -> R:
        """The report with its hypotheses confirmed, relinked or dropped. The budget starts here.

        The search comes first, since a cause that a fix cures needs no trial of its own.
        """

        def test(model: OpenedModel) -> Explanation | None:
            trials = self._trials.get(model.side)
            if trials is None:
                return None
            trials.known = known[model.side]
            trials.start_budget()
            hypotheses, view = report.side(model.side).hypotheses, self._views.get(model.side)
            if may_change(hypotheses, view, trials.known):
                hypotheses = explain(trials.baseline, view, trials.known)
            _log.info("%s: findings to test: %d", model.side, len(hypotheses.findings))
            self._plans[model.side], tested = _plans_and_causes(trials, hypotheses, for_a_file)
            trials.expect([])
            self._config.on_progress(model.side, "done")
            return tested

        results = zip(self._models, at_once(self._models, test), strict=True)
        tested = {model.side: result for model, result in results if result}
        sides = list(self._sides.values())
        return revised(report, sides, tested, self._views.get("right"), known[sides[-1].name])

    def with_users_steps_checked(self, report: R) -> R:
        """The report with a note on each side whose own --before steps change its results."""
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
        """The report with each side's fixes. Those for a snapshot or a dump cannot be run."""
        fixes: list[Fix] = []
        for side in (model.side for model in self._models):
            own = [finding for finding in report.findings if finding.side == side]
            if side in self._trials:
                fixes += fixes_of(self._trials[side], self._plans[side], own)
            else:
                fixes += untested_fixes(side, report.side(side).snapshot, own)
        return replace(report, fixes=fixes)

    def failures(self) -> list[FailedExperiment]:
        """Every experiment so far that gave no result."""
        found = []
        for side, model in self._runnable.items():
            found += [failed_task(side, failure) for failure in model.session.failures]
            if side in self._trials:
                found += self._trials[side].failures
        return found


def _plans_and_causes(
    trials: Trials, hypotheses: Explanation, for_a_file: bool
) -> tuple[list[Ladder], Explanation]:
    """On a large model, the causes are tested while a spare core finishes the plans."""
    if not _may_be_fixed(trials, hypotheses.findings):
        return [], check_hypotheses(trials, hypotheses, None)
    trials.expect(first_trials(trials, hypotheses.findings))
    planner, known = Planner(trials, hypotheses.findings, for_a_file), trials.known
    if not planner.is_small:
        likely = planner.likely_plans()
        tested = check_hypotheses(trials, hypotheses, next(iter(likely), None))
        if (settled := planner.settled(likely)) is not None:
            return settled, tested
        trials.known, trials.plan_steps = known, ()
    plans = planner.plans()
    best = next((plan for plan in plans if plan.status != "worse"), None)
    return plans, check_hypotheses(trials, hypotheses, best)


def _may_be_fixed(trials: Trials, findings: Sequence[Finding]) -> bool:
    has_root = any(each.role == "root" and cause_of(each).fixable for each in findings)
    # For a model by itself, advice is worth following too.
    has_advice = trials.reference is None and any(each.remedies for each in findings)
    return has_root or has_advice
