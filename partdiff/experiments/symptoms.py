"""What a submodel must show to count as the same problem as the whole model's."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from partdiff.analysis.causes import pipeline_failed
from partdiff.analysis.conclude import conclude_show
from partdiff.analysis.results import Finding
from partdiff.snapshot import Snapshot

Outcome = Snapshot | str
"""Of a run. A string says why the importer refused the model, and does not name the file."""


@dataclass(frozen=True)
class Symptom:
    shown_by: Callable[[Outcome], str]
    """The problem in that outcome's own words. Empty if it has none, or another."""
    renamed: Symptom | None = None
    """What to look for once the nodes have other names, if that differs."""


def same_error(original: str, other: str) -> bool:
    """Names and sizes may differ, and a submodel may have only one of the model's errors."""
    return set(_words(other.partition(". ")[0])[:20]) <= set(_words(original))


def _words(text: str) -> list[str]:
    return re.findall(r"\b[A-Za-z]{3,}\b", text)


def refusal(message: str) -> Symptom:
    return Symptom(lambda got: got if isinstance(got, str) and same_error(message, got) else "")


def failure(failed: Snapshot) -> Symptom:
    def shown_by(got: Outcome) -> str:
        if isinstance(got, str) or not (got.failure and failed.failure):
            return ""
        places = {(f.stage, f.pass_name, f.location) for f in (got.failure, failed.failure)}
        alike = len(places) == 1 and same_error(failed.failure.cause, got.failure.cause)
        findings = conclude_show(got).findings if alike and got.status == failed.status else []
        return next((f.message for f in findings if f.code == pipeline_failed.CAUSE.code), "")

    return Symptom(shown_by)


def finding(wanted: Finding, snapshot: Snapshot, *, in_place: bool = True) -> Symptom:
    """A cut can bring about a finding of its own, so the code alone is not enough."""

    def shown_by(got: Outcome) -> str:
        if isinstance(got, str) or got.failure:
            return ""
        for each in conclude_show(got).findings:
            moved = in_place and wanted.nodes and set(each.nodes).isdisjoint(wanted.nodes)
            ours, theirs = _operators(each, got), _operators(wanted, snapshot)
            if _reason(each) == _reason(wanted) and ours <= theirs and not moved:
                return each.message
        return ""

    return Symptom(shown_by, finding(wanted, snapshot, in_place=False) if in_place else None)


def _reason(found: Finding) -> tuple[str, ...]:
    check = found.check
    return (found.code, *((check.rule, check.subject, check.observed) if check else ()))


def _operators(found: Finding, snapshot: Snapshot) -> set[str]:
    graph = snapshot.partitioned
    return {graph.nodes[number].op for number in found.node_ids} if graph else set()
