"""Chooses each finding's help from what the trials showed.

Before any trial, a finding has the help that its cause suggests. Here that gives way to a fix that
was seen to cure it, and is withdrawn if the search tried it in vain.
"""

from __future__ import annotations

from dataclasses import replace

from partdiff.analysis.causes import cause_of, trivial_region
from partdiff.analysis.fixes.changes import Changes
from partdiff.analysis.plan import confirmed_fixes, curing_step, plan_for, was_searched
from partdiff.analysis.results import Finding, Report

NO_CURE = "no setting or rewrite that was tried cures this, so it needs support in the backend"
# No trial converts or quantises a model anew, so none refutes such help.
_NEVER_TRIED = ("dtype", "per-channel", "quantised", "not-constant")


def with_help(report: Report, finding: Finding) -> Finding:
    return replace(finding, help=_help(report, finding))


def _help(report: Report, finding: Finding) -> str:
    plan, at = plan_for(report, finding.side), curing_step(report, finding)
    if plan and at is not None:
        return f"{plan.steps[at].summary} (step {at + 1} of the fix)"
    for fix in confirmed_fixes(report, finding.side):
        if finding.id in fix.resolves:
            return f"{fix.summary} (a confirmed fix)"
    after = plan.after if plan else None
    if after and finding.code == trivial_region.CAUSE.code and all(r.layers for r in after.regions):
        return "the fix leaves no such region"
    if finding.role == "advice" or not was_searched(report, finding.side):
        return finding.help

    if (at := _step_with_remedy(report, finding)) is not None:
        return f"step {at + 1} of the fix has its remedy, but not all of these operators move"

    # A search that was cut short, or a trial without a result, refutes nothing.
    if any(each.side == finding.side for each in report.failed_experiments):
        return finding.help
    if finding.last_resort and plan is None:
        return finding.last_resort
    changes = Changes(finding.side, report.side(finding.side).snapshot)
    was_tried = any(map(changes.possible, finding.remedies))
    return NO_CURE if was_tried and _names_a_remedy(finding) else finding.help


def _step_with_remedy(report: Report, finding: Finding) -> int | None:
    """The position of the plan's first step that applies one of the finding's remedies."""
    plan = plan_for(report, finding.side)
    changes = Changes(finding.side, report.side(finding.side).snapshot)
    flags = set(changes.flags(frozenset(filter(changes.possible, finding.remedies))))
    steps = plan.steps if plan else []
    return next((at for at, step in enumerate(steps) if flags.intersection(step.flags)), None)


def _names_a_remedy(finding: Finding) -> bool:
    """Whether the help asks for the very change that the finding's remedies make."""
    if finding.proof == "remedy":  # by itself it did cure the finding
        return False
    if finding.check and finding.check.help:
        return finding.check.concept not in _NEVER_TRIED
    return cause_of(finding).helps_by_remedy
