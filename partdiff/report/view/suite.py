"""What is shown of a suite and of each of its checks."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from partdiff.analysis.results import Report
from partdiff.analysis.wording.english import count, size
from partdiff.gate.results import CheckResult, Status, SuiteResult, Verdict
from partdiff.report.view import costs
from partdiff.report.view.entries import Entry, entries
from partdiff.report.view.plan import Plan, plans
from partdiff.report.view.summary import pass_through, precision_remark

WORST_FIRST: tuple[Status, ...] = ("error", "regressed", "improved", "passed")
HEADER = ("check", "status", "layers", "MACs", "regions", "boundary bytes")
_FLAGS = "flags for show and diff"


@dataclass
class CheckView:
    name: str
    status: str
    messages: list[str]
    report: Report | None
    """The run whose graphs a page draws."""
    notes: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    figures: Sequence[str] = "----"
    """The cells under the last four titles of HEADER."""
    waived: bool = False
    plans: list[Plan] = field(default_factory=list)

    @property
    def label(self) -> str:
        return "waived" if self.waived else self.status

    @property
    def row(self) -> list[str]:
        return [self.name, self.label, *self.figures]

    @property
    def has_news(self) -> bool:
        return bool(self.messages or self.notes)


def check_view(check: CheckResult, verbose: bool = False) -> CheckView:
    reports = list(map(_explanation, check.explained))
    told = [entry for each in reports for entry in entries(each, verbose, _FLAGS)]
    view = CheckView(check.name, check.status, check.messages, check.report, check.notes, told)
    view.plans = [plan for each in reports for plan in plans(each, _FLAGS)]
    view.waived = check.status == "passed" and any(each.waived for each in check.verdicts)
    if (figures := check.figures) and figures.status == "ok":
        sizes = str(len(figures.regions)), size(figures.boundary_bytes, "")
        view.figures = [
            f"{figures.layers}{precision_remark(figures)}",
            figures.macs.percent,
            *sizes,
        ]
        if figures.estimate:
            view.notes = [*view.notes, f"One inference takes {costs.estimated(figures)}."]
    if view.messages and check.report:
        view.notes = [*view.notes, *pass_through(check.report.sides[-1])]
    return view


def worst_first(checks: Sequence[CheckView]) -> list[CheckView]:
    return sorted(checks, key=lambda check: WORST_FIRST.index(check.status))


def heading(result: SuiteResult) -> str:
    return ("Gate passed", "Gate failed", "Gate could not finish")[result.exit_code]


def tally(checks: Sequence[CheckView]) -> str:
    numbers = Counter(check.status for check in worst_first(checks)).items()
    parts = [count(n, "error") if status == "error" else f"{n} {status}" for status, n in numbers]
    return f"{', '.join(parts) or 'no checks to run'}."


def _explanation(verdict: Verdict) -> Report:
    """The verdict's report, cut down to why the model lags and to what was seen to fix that."""
    report = verdict.report
    return dataclasses.replace(
        report,
        findings=[finding for finding in verdict.findings if finding.role != "advice"],
        unexplained=[each for each in report.unexplained if each.side == report.sides[-1].name],
        fixes=[fix for fix in report.fixes if fix.status == "confirmed"],
    )
