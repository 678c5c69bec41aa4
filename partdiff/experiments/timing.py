"""`--measure`: times each side on this machine, and words the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.plan import plan_for
from partdiff.analysis.results import Report, SideReport
from partdiff.analysis.wording.english import duration
from partdiff.experiments.models import OpenedModel, Runnable
from partdiff.protocol.timing import MeasureTime, Timings
from partdiff.snapshot import Failure
from partdiff.snapshot.timing import Timing

R = TypeVar("R", bound=Report)
_TITLES = {"host": "the host alone", "today": "today's placement", "fix": "with the fix"}


def with_timings(report: R, models: Sequence[OpenedModel]) -> R:
    """One side after the other, so that neither slows the other down."""
    timings, notes = {}, []
    for model in models:
        side = report.side(model.side)
        found = _measured(report, side, model)
        if found.timings:
            timings[side.name] = found.timings
            notes.append(_note(side, found.timings))
        else:
            notes.append(f"{side.label} was not timed: {found.obstacle.rstrip('.')}.")
    return replace(report, timings=timings, notes=[*notes, *report.notes])


def _measured(report: Report, side: SideReport, model: OpenedModel) -> Timings:
    if not isinstance(model.content, Runnable):
        return Timings(obstacle="a snapshot or dump cannot be run")
    if side.snapshot.status != "ok":
        return Timings(obstacle="its pipeline failed")
    today, plan = side.snapshot.settings, plan_for(report, side.name)
    fix = replace(today, options=plan.options, before=plan.before) if plan else None
    answer = model.content.session.ask(MeasureTime(today, fix, model.content.inputs), "timing")
    return Timings(obstacle=answer.cause) if isinstance(answer, Failure) else answer


def _note(side: SideReport, timings: Sequence[Timing]) -> str:
    told = "; ".join(
        f"{_TITLES[each.placement]} {duration(each.median)} "
        f"({duration(each.fastest)} to {duration(each.slowest)})"
        for each in timings
    )
    note = f"{side.label}, measured on this machine: {told}."
    note += f" Each is the median of {timings[0].runs} runs by turns, with their range."
    today, last = timings[1], timings[-1]
    if last is not today and last.lower_quartile > today.upper_quartile:
        note += " Here the fix is slower than today's placement."
    elif last is not today and last.upper_quartile >= today.lower_quartile:
        note += " What the fix changes is within the spread."
    return note
