"""Runs one check."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from partdiff.analysis.causes import importer_fault
from partdiff.analysis.conclude import conclude_show
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.notes import caveats, input_sizes
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.plan import with_fix_arguments
from partdiff.analysis.results import DiffReport
from partdiff.analysis.review import reviewed
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.diagnose import investigate
from partdiff.experiments.models import OpenedModel, at_once
from partdiff.gate import baseline, rules
from partdiff.gate.config import Suite
from partdiff.gate.outputs import examine_outputs
from partdiff.gate.results import CheckResult, Verdict
from partdiff.gate.spec import Check
from partdiff.gate.waivers import account_for, excuse
from partdiff.snapshot import Snapshot


def examine(
    result: CheckResult,
    check: Check,
    opened: list[OpenedModel],
    config: Config,
    suite: Suite,
    *,
    update: bool,
) -> None:
    """Fills in `result`, so that what is known survives an error."""
    *reference, model = snapshots = at_once(opened, OpenedModel.snapshot)
    placed = PlacedGraph("right", model, "the model")
    result.figures = placed.figures
    result.notes += caveats(placed)
    for snapshot in snapshots:
        if snapshot.status != "ok":
            result.failed_run = report = conclude_show(snapshot)
            role = "model" if snapshot is model else "reference"
            cause = " ".join(finding.message for finding in report.findings)
            result.errors.append(f"No result for the {role}, {snapshot.model.name}. {cause}")
        elif snapshot.partial:
            result.errors.append(
                f"{snapshot.model.name}: the dump is partial ({snapshot.partial}), so it cannot "
                "pass. Save the whole output of `print(mod)`."
            )
    if model.status != "ok" or model.partial or (update and result.errors):
        return
    if check.baseline is not False:
        try:
            _baseline(result, check, model, suite, update)
        except PartdiffError as error:
            result.errors.append(str(error))
    if reference and result.failed_run is None:
        result.verdicts.append(rules.against_reference(reference[0], model))
        sides = PlacedGraph("left", reference[0], "the reference"), placed
        result.notes += input_sizes(*sides)
    if check.has_budgets:
        result.verdicts.append(rules.against_budgets(check, model))
    for verdict in result.verdicts:
        if verdict.changes:
            told = "; ".join(verdict.changes)
            same = isinstance(verdict.report, DiffReport) and verdict.report.same_placement
            how = "The placement is the same as" if same else "The placement differs, no worse than"
            result.notes.append(f"{how} the {verdict.against}'s: {told}.")
    waivers = [] if result.errors else check.waiver  # a missing comparison makes one seem stale
    untested = result.verdicts[:]
    for verdict in untested:
        excuse(waivers, verdict)
    if config.fixes and result.explained:  # experiments are slow, so only one failure gets them
        first = result.explained[0]
        tested = _investigated(first, opened, config)
        excuse(waivers, tested)
        result.verdicts = [tested if each is first else each for each in untested]
        result.notes += tested.report.notes[len(first.report.notes) :]
    account_for(waivers, [*untested, *result.verdicts], result)
    result.notes += [f.message for f in importer_fault.faults(Diagnosis(placed))]
    if result.failed_run is None:
        examine_outputs(result, check, opened, snapshots, config)


def _baseline(
    result: CheckResult, check: Check, model: Snapshot, suite: Suite, update: bool
) -> None:
    path = suite.baseline_path(check)
    if update or path.exists():
        step = _update if update else _compare
        result.verdicts.append(step(result, baseline.record(model, check), model, path))
    elif why := baseline.astray(path, set(map(suite.baseline_path, suite.checks))):
        otherwise = "" if check.needs_baseline else " If this check has none, set baseline = false."
        raise PartdiffError(
            f"{path}: there is no baseline, and {why}. "
            f"Put it in its place, or write a new one with `partdiff check --update`.{otherwise}"
        )
    elif check.needs_baseline:
        raise PartdiffError(
            f"{path}: there is no baseline. Write it with `partdiff check --update`, and commit it."
        )


def _compare(result: CheckResult, new: baseline.Baseline, model: Snapshot, path: Path) -> Verdict:
    old = baseline.load(path)
    verdict = _against(old, new, model)
    if changes := baseline.drift(old, new):
        result.notes.append(f"Since the baseline: {'; '.join(changes)}.")
    if old.graph != new.graph and not (verdict.losses or verdict.gains):
        if baseline.has_same_graph(old, model):
            told = "The baseline does not say what the branches and loops hold."
        else:
            told = "The graph has changed, and is placed no worse."
        result.notes.append(f"{told} --update records it.")
    return verdict


def _update(result: CheckResult, new: baseline.Baseline, model: Snapshot, path: Path) -> Verdict:
    """The verdict is against the new baseline, as the next run's will be."""
    try:
        old = baseline.load(path)
    except baseline.NewerBaselineError:
        raise
    except PartdiffError:  # missing or damaged, which is what an update fixes
        old = None
    if old != new:
        baseline.save(new, path)
        result.updated = True
        result.notes.append(f"Wrote {path}.")
    if old is not None and old != new:
        change = _against(old, new, model)
        if told := [*change.losses, *change.gains, *baseline.drift(old, new)]:
            result.notes.append(f"The new baseline accepts this: {'; '.join(told)}.")
    return _against(new, new, model)


def _against(old: baseline.Baseline, new: baseline.Baseline, model: Snapshot) -> Verdict:
    stored = baseline.as_snapshot(old, model)
    identical = old.graph == new.graph or baseline.has_same_graph(old, model)
    return rules.against_baseline(stored, model, identical=identical)


def _investigated(verdict: Verdict, opened: list[OpenedModel], config: Config) -> Verdict:
    """The model is its report's last side."""
    side = verdict.report.sides[-1].name
    models = opened if verdict.against == "reference" else [replace(opened[-1], side=side)]
    report = reviewed(investigate(verdict.report, models, config, only=side), only=side)
    if verdict.against != "reference":  # the model may have another side's name here
        config = config.on_side(opened[-1].side)
    report = with_fix_arguments(report, {model.side: model.path for model in models}, config)
    return replace(verdict, report=report, findings=[f for f in report.findings if f.side == side])
