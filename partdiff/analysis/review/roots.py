"""Holds each root cause to what its removal was measured to win."""

from __future__ import annotations

from dataclasses import replace

from partdiff.analysis.fixes.outcomes import gain_in_figures
from partdiff.analysis.plan import curing_step, plan_for
from partdiff.analysis.results import Finding, Gain, Report
from partdiff.analysis.wording.english import count


def wins(gain: Gain) -> bool:
    """More work offloaded or, with as much, fewer regions or, with as many, fewer bytes."""
    return (gain.macs, gain.layers, gain.regions, gain.boundary_bytes) > (0, 0, 0, 0)


def with_gains_of_steps(report: Report) -> list[Finding]:
    """A root that a step of the plan cures has that step's gain, unless it wins something alone.

    A step may only prepare the next one. Its causes then have no gain that can be told apart.
    """
    findings = []
    for finding in report.findings:
        plan, at = plan_for(report, finding.side), curing_step(report, finding)
        wins_alone = finding.gain is not None and wins(finding.gain)
        if plan and at is not None and finding.role == "root" and not wins_alone:
            baseline = report.side(finding.side).figures
            earlier = plan.steps[at - 1].after if at else None
            gain = gain_in_figures(baseline, plan.steps[at].after, earlier)
            finding = replace(finding, gain=gain if wins(gain) else None, proof="remedy")
        findings.append(finding)
    return findings


def without_idle_roots(report: Report) -> list[Finding]:
    """A cause whose removal wins nothing is advice, and so is what follows from it alone."""
    idle = {
        each.id
        for each in report.root_causes
        if each.gain is not None and not wins(each.gain) and not report.failed
    }
    findings = []
    for finding in report.findings:
        if finding.id in idle:
            assert finding.gain is not None
            message = f"{finding.message} {_outcome(finding.gain)}"
            finding = replace(finding, role="advice", message=message, help="", last_resort="")
        elif idle.intersection(finding.caused_by):
            roots = [root for root in finding.caused_by if root not in idle]
            finding = replace(finding, role=finding.role if roots else "advice", caused_by=roots)
        findings.append(finding)
    return findings


def _outcome(gain: Gain) -> str:
    if gain.layers < 0:
        return f"A re-run without this cause offloaded {count(-gain.layers, 'layer')} fewer."
    if gain.regions < 0:
        return f"A re-run without this cause only added {count(-gain.regions, 'region')}."
    return "A re-run without this cause gained nothing."
