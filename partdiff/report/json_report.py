"""The JSON report. `schema.json` describes it; keys are added, and never renamed or removed."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from partdiff.analysis.figures import Figures
from partdiff.analysis.results import DiffReport, Finding, Fix, Report, SideReport
from partdiff.report.escaping import JSON, without_commands

SCHEMA = 1
_CHECK_KEYS = (
    "rule",
    "reason",
    "subject",
    "observed",
    "required",
    "condition",
    "location",
    "values",
)


def render(report: Report) -> str:
    return dumps(report_data(report))


def dumps(data: dict[str, Any]) -> str:
    return without_commands(json.dumps(data, indent=2, allow_nan=False), JSON) + "\n"


def report_data(report: Report) -> dict[str, Any]:
    data: dict[str, Any] = {"schema": SCHEMA}
    if isinstance(report, DiffReport):
        counts = ("matched_layers", "unmatched_left", "unmatched_right", "matched_by_weights")
        data["same_placement"] = report.same_placement
        data["left"], data["right"] = map(_side, report.sides)
        data["alignment"] = {key: getattr(report.alignment, key) for key in counts}
    else:
        data.update(_side(report.sides[0]))
    data["findings"] = list(map(finding_data, report.findings))
    data["fixes"] = [fix_data(fix, report) for fix in report.fixes]
    data["unexplained"] = [
        {"side": each.side, "nodes": each.nodes, "message": each.message}
        for each in report.unexplained
    ]
    data["notes"] = report.notes
    data["failed_experiments"] = list(map(dataclasses.asdict, report.failed_experiments))
    if report.timings:
        data["timings"] = [
            {"side": side, **dataclasses.asdict(each)}
            for side, timings in report.timings.items()
            for each in timings
        ]
    return data


def figures_data(figures: Figures) -> dict[str, Any]:
    data = dataclasses.asdict(figures)
    del data["layers"]["complete"]
    data["macs_complete"] = data["macs"].pop("complete")
    if figures.estimate:
        data["estimate"]["total"] = figures.estimate.total
    else:
        del data["estimate"]
    return data


def finding_data(finding: Finding) -> dict[str, Any]:
    keys = (
        "code",
        "role",
        "side",
        "nodes",
        "introduced_by",
        "evidence",
        "message",
        "notes",
        "help",
        "id",
        "status",
        "caused_by",
    )
    check = finding.check and {key: getattr(finding.check, key) for key in _CHECK_KEYS}
    return {
        **{key: getattr(finding, key) for key in keys},
        "check": check,
        "gain": finding.gain and dataclasses.asdict(finding.gain),
    }


def _side(side: SideReport) -> dict[str, Any]:
    snapshot = side.snapshot
    failure = snapshot.failure and {
        "stage": snapshot.failure.stage,
        "pass": snapshot.failure.pass_name,
        "cause": snapshot.failure.cause,
    }
    return {
        **figures_data(side.figures),
        "failure": failure,
        "model": dataclasses.asdict(snapshot.model),
        "settings": dataclasses.asdict(snapshot.settings),
        "evidence": snapshot.evidence,
        "versions": dict(sorted(snapshot.versions.items())),
        "applied": snapshot.applied,
        "partial": snapshot.partial,
        "rebuilt": snapshot.rebuilt,
    }


def fix_data(fix: Fix, report: Report) -> dict[str, Any]:
    befores = [report.side(fix.side).figures, *(step.after for step in fix.steps)]
    keys = (
        "side",
        "status",
        "summary",
        "opt_level",
        "options",
        "python",
        "flags",
        "closes_gap",
        "resolves",
    )
    return {
        **{key: getattr(fix, key) for key in keys},
        "after": fix.after and figures_data(fix.after),
        "steps": [
            {
                "summary": step.summary,
                "flags": step.flags,
                "after": figures_data(step.after),
                "resolves": step.resolves,
                "added_macs": step.after.macs.total - before.macs.total,
                "added_weights": step.after.weights - before.weights,
            }
            for before, step in zip(befores, fix.steps, strict=False)
        ],
        "numerics": fix.numerics and dataclasses.asdict(fix.numerics),
    }
