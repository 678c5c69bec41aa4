"""What counts as a regression, and what as an improvement."""

from __future__ import annotations

import dataclasses

from partdiff.analysis.causes import different_models
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.conclude import conclude_diff, conclude_show
from partdiff.analysis.english import count, operators
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import DiffReport
from partdiff.gate.paths import MODEL_SIDE
from partdiff.gate.results import Against, Verdict
from partdiff.gate.spec import Check
from partdiff.report.words import percent
from partdiff.snapshot import Snapshot, ops


def against_baseline(baseline: Snapshot, model: Snapshot, *, identical: bool) -> Verdict:
    """`identical` graphs need no alignment, which without weights might swap twin branches."""
    report = conclude_diff(baseline, model)
    if identical:
        same = dataclasses.replace(report, findings=[], unexplained=[], same_placement=True)
        return Verdict("baseline", same)
    verdict = _compare("baseline", report)
    # A baseline does not keep the backend's reasons, so where it lags it cannot be explained.
    report.findings = list(verdict.findings)
    report.unexplained = [each for each in report.unexplained if each.side == MODEL_SIDE]
    return verdict


def against_reference(reference: Snapshot, model: Snapshot) -> Verdict:
    same_name = reference.model.name == model.model.name
    report = conclude_diff(reference, model, ("the reference", "the model") if same_name else None)
    verdict = _compare("reference", report)
    if report.same_placement:  # two exports may well differ in the layout operators at their ends
        verdict.losses = []
    return verdict


def against_budgets(check: Check, model: Snapshot) -> Verdict:
    report = conclude_show(model)
    figures = report.sides[0].figures
    verdict = Verdict("budgets", report, findings=list(report.findings))
    for key, used, most in (
        ("max_regions", len(figures.regions), check.max_regions),
        ("max_boundary_bytes", figures.boundary_bytes, check.max_boundary_bytes),
    ):
        if most is not None and used > most:
            verdict.losses.append(f"{key} is {most:,}, and the model has {used:,}")
    macs, least = figures.macs, check.min_offloaded_macs
    if least and not macs.total:
        verdict.losses.append(f"min_offloaded_macs is {least}, and the model has no MACs to count")
    elif least and macs.offloaded / macs.total < least:
        verdict.losses.append(
            f"min_offloaded_macs is {least}, and the model offloads {percent(macs)} "
            f"({macs.offloaded:,} of {macs.total:,})"
        )
    return verdict


def _compare(against: Against, report: DiffReport) -> Verdict:
    comparison = Comparison(*(PlacedGraph(side.name, side.snapshot) for side in report.sides))
    theirs, ours = comparison.left, comparison.right
    verdict = Verdict(
        against, report, findings=[f for f in report.findings if f.side == MODEL_SIDE]
    )
    if different_models.unrelated(ours):
        verdict.findings = verdict.findings or list(report.findings)
        most = max(side.figures.layers.total for side in report.sides)
        verdict.losses = [f"only {comparison.matched_layers} of {count(most, 'layer')} match"]
        return verdict
    lost, won = (sum(map(ops.is_layer, view.stranded)) for view in (ours, theirs))
    if lost:
        verdict.losses.append(f"{count(lost, 'layer')} moved to the host")
    if (added := _unmatched_on_host(ours) - _unmatched_on_host(theirs)) > 0:
        verdict.losses.append(f"{count(added, 'new or changed layer')} on the host")
    if won and not verdict.losses:
        # Layers come first: nothing offloaded is also no regions and no boundary bytes.
        verdict.gains.append(f"{count(won, 'more layer')} offloaded")
    elif ours.stranded and not lost:
        verdict.losses.append(f"{operators(ours.stranded)} moved to the host")
    elif theirs.stranded:
        verdict.gains.append(f"{operators(theirs.stranded)} offloaded")
    outweighed = bool(won) and not verdict.losses
    then, now = theirs.side.figures, ours.side.figures
    for what, before, after in (
        ("regions", len(then.regions), len(now.regions)),
        ("boundary bytes", then.boundary_bytes, now.boundary_bytes),
    ):
        if after > before and not outweighed:
            verdict.losses.append(f"{what} rose from {before:,} to {after:,}")
        elif after != before:
            how = "fell" if after < before else "rose with that"
            verdict.gains.append(f"{what} {how} from {before:,} to {after:,}")
    if verdict.losses:
        verdict.gains = []
    return verdict


def _unmatched_on_host(view: View) -> int:
    return sum(not view.side.offloaded(layer) for layer in view.unmatched_layers)
