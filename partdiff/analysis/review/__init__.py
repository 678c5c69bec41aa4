"""The last look at a report, when all trials have ended: what is a root cause, and what helps."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.ranking import in_order, numbered
from partdiff.analysis.results import Fix, Report
from partdiff.analysis.review.help import with_help
from partdiff.analysis.review.roots import with_gains_of_steps, without_idle_roots
from partdiff.analysis.review.shared import without_mirrored_roots

R = TypeVar("R", bound=Report)


def reviewed(report: R, only: str = "") -> R:
    """The report as users get it. With `only`, no one will read about the other side."""
    sides = [PlacedGraph(side.name, side.snapshot, side.label) for side in report.sides]
    report = replace(report, findings=with_gains_of_steps(report))
    if len(sides) == 1:
        # In a diff, a root cause always has something to win: the difference that it explains.
        report = replace(report, findings=without_idle_roots(report))
    elif not (only or report.failed):
        report = replace(report, findings=without_mirrored_roots(report.findings, *sides))

    ordered = in_order([with_help(report, each) for each in report.findings], sides)
    findings = numbered(ordered)
    new_ids = {old.id: new.id for old, new in zip(ordered, findings, strict=True)}
    return replace(report, findings=findings, fixes=[_with_ids(f, new_ids) for f in report.fixes])


def _with_ids(fix: Fix, new_ids: dict[str, str]) -> Fix:
    def renamed(ids: list[str]) -> list[str]:
        return [new for old, new in new_ids.items() if old in ids]

    steps = [replace(step, resolves=renamed(step.resolves)) for step in fix.steps]
    return replace(fix, resolves=renamed(fix.resolves), steps=steps)
