"""The suite as JSON. Keys are added, and never renamed or removed."""

from __future__ import annotations

import dataclasses
from typing import Any

from partdiff.gate.results import CheckResult, SuiteResult, Verdict
from partdiff.report.json_report import (
    SCHEMA,
    dumps,
    figures_data,
    finding_data,
    fix_data,
)
from partdiff.report.verify import place_data
from partdiff.report.view.suite import WORST_FIRST
from partdiff.snapshot.verification import Verification


def render(result: SuiteResult) -> str:
    return dumps(
        {
            "schema": SCHEMA,
            "passed": result.passed,
            "counts": {status: result.count(status) for status in WORST_FIRST},
            "checks": list(map(_check, result.checks)),
            "notes": result.notes,
        }
    )


def _check(check: CheckResult) -> dict[str, Any]:
    findings = list(check.failed_run.findings) if check.failed_run else []
    findings += [finding for verdict in check.explained for finding in verdict.findings]
    return {
        "name": check.name,
        "status": check.status,
        "messages": check.messages,
        "notes": check.notes,
        "updated": check.updated,
        "figures": check.figures and figures_data(check.figures),
        "findings": list(map(finding_data, findings)),
        "fixes": [
            fix_data(fix, each.report) for each in check.explained for fix in each.report.fixes
        ],
        "failed_experiments": [
            dataclasses.asdict(failure)
            for verdict in check.verdicts
            for failure in verdict.report.failed_experiments
        ],
        "verdicts": list(map(_verdict, check.verdicts)),
        "outputs": _outputs(check),
    }


def _outputs(check: CheckResult) -> dict[str, Any]:
    found = check.verification or Verification()
    return {
        "losses": check.output_losses,
        "samples": found.samples,
        "agreement": list(map(dataclasses.asdict, found.agreement)),
        "worst_layer": place_data(found.worst_layer),
    }


def _verdict(verdict: Verdict) -> dict[str, Any]:
    *other, _ = verdict.report.sides
    return {
        "against": verdict.against,
        "losses": verdict.losses,
        "gains": verdict.gains,
        "waived": verdict.waived,
        "figures": figures_data(other[0].figures) if other else None,
    }
