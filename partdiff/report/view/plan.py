"""The opening of a report: what to do, step by step, and what each step gives."""

from __future__ import annotations

from dataclasses import dataclass

from partdiff.analysis.figures import Figures, Share
from partdiff.analysis.plan import plan_for, was_searched
from partdiff.analysis.results import Fix, FixStep, Report, SideReport
from partdiff.analysis.wording.english import count, duration, listing, size
from partdiff.report.view import costs
from partdiff.report.view.entries import Entry, fix_entry
from partdiff.report.view.summary import placement


@dataclass
class PlanStep:
    summary: str
    gives: str
    """Such as "41 -> 9 regions", on top of the steps before."""
    flags: list[str]


@dataclass
class Plan:
    """Read as "title: headline", then the steps, then the entry's text, remarks and code."""

    title: str
    headline: str
    steps: list[PlanStep]
    entry: Entry
    """The fix as a whole."""


def plans(report: Report, flags: str = "flags") -> list[Plan]:
    """One for each side that has a confirmed fix, the side with the first cause first."""
    first = report.findings[0].side if report.findings else ""
    sides = sorted(report.sides, key=lambda side: side.name != first)
    fixes = filter(None, (plan_for(report, side.name) for side in sides))
    return [_plan(report, fix, flags) for fix in fixes]


def no_plan(report: Report) -> str:
    """A sentence for the place of the plan, if a search was made and confirmed no fix."""
    if any(plan_for(report, side.name) for side in report.sides) or not report.root_causes:
        return ""
    if not any(was_searched(report, side.name) for side in report.sides):
        return ""
    if report.failed_experiments or any(fix.status == "untested" for fix in report.fixes):
        return "No fix was confirmed, and some experiments gave no result."
    return "No fix was found. Each cause says what it needs."


def _plan(report: Report, fix: Fix, flags: str) -> Plan:
    side = report.side(fix.side)
    assert fix.after is not None
    befores = [side.figures, *(step.after for step in fix.steps)]
    steps = [
        PlanStep(step.summary, _with_costs(side, before, step), step.flags)
        for before, step in zip(befores, fix.steps, strict=False)
    ]
    title = f"Do this for {side.label}" if report.sides[1:] else "Do this"
    return Plan(title, _headline(side, fix.after), steps, fix_entry(report, fix, flags=flags))


def _with_costs(side: SideReport, before: Figures, step: FixStep) -> str:
    added, time = costs.addition(side, before, step.after, step.flags), costs.estimated(step.after)
    return "; ".join(filter(None, [_gives(before, step.after), added, time and f"then {time}"]))


def _headline(side: SideReport, after: Figures) -> str:
    before = side.figures
    if before.status != "ok":
        return f"the pipeline then finishes, with {placement(after)}."
    parts = []
    layers, macs = (
        before.layers.on_host - after.layers.on_host,
        before.macs.on_host - after.macs.on_host,
    )
    if layers > 0 and macs > 0 and before.macs.complete:
        share = Share(macs, before.macs.total).percent
        parts.append(f"{count(layers, 'layer')} and {share} of the MACs leave the host")
    elif layers > 0:
        parts.append(f"{count(layers, 'layer')} {'leaves' if layers == 1 else 'leave'} the host")
    if len(before.regions) != len(after.regions):
        parts.append(_become(len(before.regions), len(after.regions), "region"))
    if not parts and _host_operators(before) > _host_operators(after):
        parts.append(_become(_host_operators(before), _host_operators(after), "host operator"))
    if before.estimate and after.estimate and before.estimate.complete:
        times = duration(before.estimate.total), duration(after.estimate.total)
        parts.append("an estimated {} becomes {}".format(*times))
    modelled = " (modelled)" if side.snapshot.evidence == "modelled" else ""
    return f"{_joined(parts) or _gives(before, after)}{modelled}."


def _joined(parts: list[str]) -> str:
    return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _become(before: int, after: int, noun: str) -> str:
    return f"{count(before, noun)} {'becomes' if before == 1 else 'become'} {after}"


def _gives(before: Figures, after: Figures) -> str:
    """The figures that matter most among those that a step changes."""
    if "ok" not in (before.status, after.status):
        return "the pipeline still fails"
    if before.status != after.status:
        return placement(after)
    parts = []
    if before.layers != after.layers:
        same_total = before.layers.total == after.layers.total
        parts.append(
            f"{before.layers.offloaded if same_total else before.layers} -> {after.layers} layers"
        )
    if before.macs.percent != after.macs.percent:
        parts.append(f"{before.macs.percent} -> {after.macs.percent} of the MACs")
    if len(before.regions) != len(after.regions):
        parts.append(f"{len(before.regions)} -> {count(len(after.regions), 'region')}")
    if parts:
        return ", ".join(parts)
    if _host_operators(before) != _host_operators(after):
        parts.append(
            f"{_host_operators(before)} -> {count(_host_operators(after), 'host operator')}"
        )
    if size(before.boundary_bytes) != size(after.boundary_bytes):
        parts.append(f"{size(before.boundary_bytes)} -> {size(after.boundary_bytes)} at boundaries")
    return listing(parts) or "no change in the totals"


def _host_operators(figures: Figures) -> int:
    return sum(figures.host_ops.values())
