"""What every format says about a suite."""

from __future__ import annotations

import dataclasses

from partdiff.analysis.english import count
from partdiff.analysis.results import Fix, Report
from partdiff.gate.results import CheckResult, Status, SuiteResult, Verdict
from partdiff.report import words

WORST_FIRST: tuple[Status, ...] = ("error", "regressed", "improved", "passed")
HEADER = ("check", "status", "layers", "MACs", "regions", "boundary bytes")


def verdict(result: SuiteResult) -> tuple[str, str]:
    """A heading of a few words, and a sentence."""
    heading = ("Gate passed", "Gate failed", "Gate could not finish")[result.exit_code]
    tally = [
        count(number, "error") if status == "error" else f"{number} {status}"
        for status in WORST_FIRST
        if (number := result.count(status))
    ]
    return heading, f"{', '.join(tally) or 'no checks to run'}."


def row(check: CheckResult) -> list[str]:
    figures = check.figures
    waived = check.status == "passed" and any(each.waived for each in check.verdicts)
    start = [check.name, "waived" if waived else check.status]
    if figures is None or figures.status != "ok":
        return [*start, "-", "-", "-", "-"]
    sizes = [str(len(figures.regions)), f"{figures.boundary_bytes:,}"]
    return [*start, str(figures.layers), words.percent(figures.macs), *sizes]


def explanation(verdict: Verdict) -> Report:
    """The verdict's report, cut down to why the model lags and to what was seen to mend that."""
    report = verdict.report
    model = report.sides[-1].name
    return dataclasses.replace(
        report,
        findings=[finding for finding in verdict.findings if finding.role != "advice"],
        unexplained=[each for each in report.unexplained if each.side == model],
        fixes=words.best_fixes(report),
    )


def fix_outcome(report: Report, fix: Fix) -> str:
    modelled = report.side(fix.side).snapshot.evidence == "modelled"
    where = " on the model of the backend" if modelled else ""
    return words.outcome(fix).replace("Re-run", f"Re-run{where}", 1)
