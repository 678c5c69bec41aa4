"""What the gate concludes. Reports only render this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from partdiff.analysis.figures import Figures
from partdiff.analysis.results import Finding, Report
from partdiff.snapshot.verification import Verification

Status = Literal["passed", "improved", "regressed", "error"]
Against = Literal["baseline", "reference", "budgets"]


@dataclass
class Verdict:
    """How the model fares against one thing."""

    against: Against
    report: Report
    """The model is its last side."""
    losses: list[str] = field(default_factory=list)
    gains: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Those of the report that say why the model lags."""
    waived: bool = False
    """Whether waivers excuse every loss."""
    unwaived: list[str] = field(default_factory=list)
    """Where waivers excuse only some of the losses, the others."""
    changes: list[str] = field(default_factory=list)
    """What differs, where nothing is worse or better."""

    @property
    def fails(self) -> bool:
        return bool(self.losses) and not self.waived


@dataclass
class CheckResult:
    name: str
    figures: Figures | None = None
    """None if the model was never run."""
    verdicts: list[Verdict] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    failed_run: Report | None = None
    """The report on a side that raised, crashed or timed out."""
    notes: list[str] = field(default_factory=list)
    updated: bool = False
    """Whether the baseline file was written."""
    seconds: float = 0
    output_losses: list[str] = field(default_factory=list)
    """How the model's outputs fall short. No waiver excuses these."""
    verification: Verification | None = None
    """The model against its reference, if the check compares their outputs."""

    @property
    def status(self) -> Status:
        if self.errors:
            return "error"
        if self.output_losses or any(verdict.fails for verdict in self.verdicts):
            return "regressed"
        return "improved" if self._gains else "passed"

    @property
    def messages(self) -> list[str]:
        """The reasons for the status."""
        told = list(self.errors)
        if self.output_losses:
            told.append(f"In the outputs: {'; '.join(self.output_losses)}.")
        for each in (verdict for verdict in self.verdicts if verdict.losses):
            start = "Waived against" if each.waived else "Against"
            told.append(f"{start} the {each.against}: {'; '.join(each.losses)}.")
            if each.unwaived:
                told.append(f"No waiver excuses this: {'; '.join(each.unwaived)}.")
        failing = [verdict.against for verdict in self.verdicts if verdict.fails]
        if failing == ["baseline"] and not self.output_losses:
            told.append("If that is intended, accept it with `partdiff check --update`.")
        if self.status == "improved":
            told.append(f"Against the baseline: {'; '.join(self._gains)}.")
            told.append("Run `partdiff check --update` to hold on to that.")
        return told

    @property
    def explained(self) -> list[Verdict]:
        """The failures whose findings say something new.

        A budget's findings cover all that is on the host, so a comparison's are more to the point.
        """
        failing = [verdict for verdict in self.verdicts if verdict.fails]
        distinct: dict[object, Verdict] = {}
        for verdict in [each for each in failing if each.against != "budgets"] or failing:
            distinct.setdefault(tuple((f.code, *f.node_ids) for f in verdict.findings), verdict)
        return list(distinct.values())

    @property
    def report(self) -> Report | None:
        """The one report that says most about the status."""
        lagging = [verdict for verdict in self.verdicts if verdict.losses]
        ranked = (verdict.report for verdict in (*self.explained, *lagging, *self.verdicts))
        return self.failed_run or next(ranked, None)

    @property
    def _gains(self) -> list[str]:
        return [gain for v in self.verdicts if v.against == "baseline" for gain in v.gains]


@dataclass
class SuiteResult:
    checks: list[CheckResult]
    """In the config's order."""
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 2 if self.count("error") else 1 if self.count("regressed") else 0

    def count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)
