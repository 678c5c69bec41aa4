"""Names in a report the experiments that crashed, raised an error or ran out of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.results import FailedExperiment, Report
from partdiff.analysis.wording.english import count
from partdiff.runner.session import TaskFailure

R = TypeVar("R", bound=Report)

_ENDINGS = {
    "failed": "raised an error",
    "crashed": "crashed",
    "timeout": "timed out",
    "out-of-budget": "ran out of budget",
}
_NEXT_STEPS = {
    "failed": "--verbose shows more.",
    "crashed": "--verbose shows more.",
    "timeout": "Raise --timeout.",
    "out-of-budget": "Raise --fix-budget.",
}


def failed_task(side: str, failure: TaskFailure) -> FailedExperiment:
    return FailedExperiment(side, failure.doing, failure.status, failure.cause)


def with_failures(report: R, failures: Sequence[FailedExperiment]) -> R:
    """A new report that lists them, with one note for all that ended in the same way."""
    failures = list(dict.fromkeys(failures))
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in failures:
        alike.setdefault((each.side, each.status, each.reason), []).append(each.experiment)
    notes = []
    for (side, status, reason), experiments in alike.items():
        named = "; ".join(experiments[:3]) + ("; and more" if experiments[3:] else "")
        subject = count(len(experiments), "experiment") if experiments[1:] else "An experiment"
        notes.append(
            f"{subject} on {report.side(side).label} {_ENDINGS[status]} and gave no result "
            f"({named}): {reason.rstrip('.')}. {_NEXT_STEPS[status]}"
        )
    return replace(
        report,
        notes=[*report.notes, *notes],
        failed_experiments=[*report.failed_experiments, *failures],
    )
