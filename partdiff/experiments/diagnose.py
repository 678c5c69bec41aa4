"""From a report of hypotheses to one with experiments, for `show`, `diff` and the gate alike."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.proposals import skipped_pass_findings, untested_fixes
from partdiff.analysis.results import Fix, Report
from partdiff.config import Config
from partdiff.experiments.culprit import with_culprits
from partdiff.experiments.fix_search import FixSearch
from partdiff.experiments.models import OpenedModel, at_once
from partdiff.snapshot import Snapshot

R = TypeVar("R", bound=Report)


def investigate(report: R, models: Sequence[OpenedModel], config: Config) -> R:
    """A new report, with what experiments on these models' sides showed."""
    if not config.fixes:
        return report
    report = with_culprits(report, models, config.fix_budget)
    results = at_once(models, functools.partial(_search, report, config))
    fixes = [fix for found, _ in results for fix in found]
    return replace(
        report,
        findings=[*skipped_pass_findings(report, fixes), *report.findings],
        fixes=fixes,
        notes=[*report.notes, *(note for _, notes in results for note in notes)],
    )


def _search(report: Report, config: Config, model: OpenedModel) -> tuple[list[Fix], list[str]]:
    side = report.side(model.side)
    causes = [f for f in report.root_causes if f.side == side.name and f.code != "different-models"]
    if isinstance(model.content, Snapshot):
        return untested_fixes(side.name, side.snapshot, causes), []
    progress = functools.partial(config.on_progress, side.name)
    if not causes or not side.snapshot.settings.backend:
        progress("done")
        return [], []
    other = next((each.snapshot for each in report.sides if each is not side), None)
    search = FixSearch(side.name, model.content, side.snapshot, other, config.fix_budget, progress)
    fixes = search.run()
    progress("done")
    stopped = (
        f"The search for fixes to {side.label} was stopped after {config.fix_budget:g} s, "
        "so a fix may have steps that it does not need. Raise --fix-budget."
    )
    return fixes, [stopped] if search.ran_out_of_time else []
