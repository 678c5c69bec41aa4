"""Turns a comparison, or a budget, into a verdict."""

from __future__ import annotations

import dataclasses

from partdiff.analysis.conclude import conclude_diff, conclude_show
from partdiff.analysis.figures import Figures, Share, heavy_tally
from partdiff.analysis.results import Differences, DiffReport
from partdiff.analysis.wording.english import duration
from partdiff.errors import PartdiffError
from partdiff.gate import wording
from partdiff.gate.paths import MODEL_SIDE
from partdiff.gate.results import Against, Verdict
from partdiff.gate.spec import Check
from partdiff.snapshot import Snapshot


def against_baseline(baseline: Snapshot, model: Snapshot, *, identical: bool) -> Verdict:
    """`identical` graphs are placed alike, however their twin branches were paired."""
    report = conclude_diff(baseline, model)
    if identical:
        same = dataclasses.replace(
            report, findings=[], unexplained=[], same_placement=True, differences=Differences()
        )
        return Verdict("baseline", same)
    verdict = _compare("baseline", report)
    # A baseline does not keep the backend's reasons, so where it lags it cannot be explained.
    report.findings = list(verdict.findings)
    report.unexplained = [each for each in report.unexplained if each.side == MODEL_SIDE]
    return verdict


def against_reference(reference: Snapshot, model: Snapshot) -> Verdict:
    same_name = reference.model.name == model.model.name
    report = conclude_diff(reference, model, ("the reference", "the model") if same_name else None)
    return _compare("reference", report)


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
    # What cannot be counted but is offloaded could only raise the share.
    uncounted = [each for each in figures.uncounted if not each.offloaded]
    if least and uncounted:
        verdict.losses.append(
            f"min_offloaded_macs is {least}, and the MACs of {heavy_tally(uncounted)} on the host "
            "cannot be counted"
        )
    elif least and not macs.total:
        verdict.losses.append(f"min_offloaded_macs is {least}, and the model has no MACs to count")
    elif least and macs.offloaded / macs.total < least:
        counted = "" if macs.complete else " that can be counted"
        verdict.losses.append(
            f"min_offloaded_macs is {least}, and the model offloads "
            f"{Share(macs.offloaded, macs.total).percent} "
            f"({macs.offloaded:,} of {macs.total:,}{counted})"
        )
    if check.max_estimated_seconds is not None:
        verdict.losses += _over_time(figures, check.max_estimated_seconds)
    return verdict


def _over_time(figures: Figures, most: float) -> list[str]:
    estimate, budget = figures.estimate, f"max_estimated_seconds is {most:g}"
    if estimate is None:
        raise PartdiffError(
            f"{budget}, and there are no figures to estimate a time with. "
            'Set device = "FILE.toml", or give the rules file a [device] table.'
        )
    if not estimate.complete:
        return [f"{budget}, and the MACs of {heavy_tally(figures.uncounted)} cannot be counted"]
    if estimate.total <= most:
        return []
    shares = (estimate.compute, estimate.transfer, estimate.launches)
    told = "compute {}, transfer {}, launches {}".format(*map(duration, shares))
    return [f"{budget}, and the estimate is {estimate.total:.4g} ({told})"]


def _compare(against: Against, report: DiffReport) -> Verdict:
    found = report.differences
    findings = [finding for finding in report.findings if finding.side == MODEL_SIDE]
    verdict = Verdict(against, report, wording.losses(report, found.losses), findings=findings)
    if any(loss.kind == "incomparable" for loss in found.losses):
        verdict.findings = findings or list(report.findings)
    elif found.losses:
        verdict.losses += wording.figures(report, only_rises=True)
    elif found.gains:
        verdict.gains = wording.gains(report) + wording.figures(report)
    else:
        verdict.changes = wording.changes(report) + wording.figures(report)
    return verdict
