"""What to try next on one side, and what the tries have taught."""

from __future__ import annotations

from partdiff.analysis.causes import pass_skipped
from partdiff.analysis.changes import Changes
from partdiff.analysis.compare import Comparison
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.explain import explain
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Fix, Report
from partdiff.snapshot import Level, Remedy, Snapshot


def proposals(snapshot: Snapshot, reference: Snapshot | None) -> list[Remedy]:
    """Remedies for where the side lags behind the reference, then for all else on the host."""
    side = PlacedGraph("left", snapshot)
    findings: list[Finding] = []
    if reference is not None and side.ok:
        findings += explain(side, Comparison(side, PlacedGraph("right", reference)).left)[0]
    findings += explain(side)[0]
    remedies = [r for finding in findings if finding.role != "advice" for r in finding.remedies]
    skipped = pass_skipped.skipped_passes(snapshot)
    remedies += [Level(max(r.needs_level or 0 for r in skipped))] if skipped else []
    return list(dict.fromkeys(remedies))


def lag(snapshot: Snapshot, reference: Snapshot) -> int:
    """In how many places the reference offloads or joins what this side does not."""
    view = Comparison(PlacedGraph("left", snapshot), PlacedGraph("right", reference)).left
    return len(view.stranded) + len(view.gaps) if view.differs else 0


def untested_fixes(side: str, snapshot: Snapshot, findings: list[Finding]) -> list[Fix]:
    """For a stored result there is no model to run."""
    changes = Changes(side, snapshot)
    wanted = (r for f in findings if f.side == side and f.role == "root" for r in f.remedies)
    remedies = [remedy for remedy in dict.fromkeys(wanted) if changes.possible(remedy)]
    return [changes.fix(frozenset([remedy]), "untested") for remedy in remedies]


def skipped_pass_findings(report: Report, fixes: list[Fix]) -> list[Finding]:
    """A higher level that helped by itself shows that the skipped passes mattered."""
    found = []
    for fix in fixes:
        snapshot = report.side(fix.side).snapshot
        alone = fix.flags == [f"--opt-level={fix.opt_level}"] and fix.status == "confirmed"
        told = any(
            f.code == pass_skipped.CAUSE.code and f.side == fix.side for f in report.findings
        )
        if alone and not told and (records := pass_skipped.skipped_passes(snapshot)):
            effect = f"A re-run at level {fix.opt_level} gave a better partition."
            diagnosis = Diagnosis(PlacedGraph(fix.side, snapshot))
            found.append(pass_skipped.finding_for(diagnosis, records, effect, []))
    return found
