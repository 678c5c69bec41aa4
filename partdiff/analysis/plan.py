"""The plan for a side is its best confirmed fix. This says which that is, and what cures what."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.results import Finding, Fix, Report
from partdiff.config import Config

R = TypeVar("R", bound=Report)


def confirmed_fixes(report: Report, side: str) -> list[Fix]:
    """The best first."""
    return [fix for fix in report.fixes if fix.side == side and fix.status == "confirmed"]


def plan_for(report: Report, side: str) -> Fix | None:
    return next(iter(confirmed_fixes(report, side)), None)


def was_searched(report: Report, side: str) -> bool:
    """Whether changes were run on this side, whatever came of them."""
    return any(fix.side == side and fix.after is not None for fix in report.fixes)


def curing_step(report: Report, finding: Finding) -> int | None:
    """The position, from 0, of the step of the plan with which the finding went away."""
    plan = plan_for(report, finding.side)
    steps = plan.steps if plan else []
    return next((at for at, step in enumerate(steps) if finding.id in step.resolves), None)


def with_fix_arguments(report: R, paths: Mapping[str, str], config: Config) -> R:
    """The report, knowing how `partdiff fix` opens each side that has a file in `paths`."""
    usable = [side for side in report.sides if paths.get(side.name) and side.snapshot.imported]
    sides = []
    for side in report.sides:
        if any(side is each for each in usable) and not side.snapshot.rebuilt:
            others = [each for each in usable if each is not side and each.snapshot.status == "ok"]
            reference = paths[others[0].name] if others else ""
            arguments = config.fix_arguments(side.name, paths[side.name], reference)
            side = replace(side, fix_arguments=arguments)
        sides.append(side)
    return replace(report, sides=sides)
