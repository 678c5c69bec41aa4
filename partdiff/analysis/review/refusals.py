"""Credits a step with a refusal that it ends, whatever else is then said of those operators."""

from __future__ import annotations

from dataclasses import replace

from partdiff.analysis.fixes.changes import Changes
from partdiff.analysis.placed import attempt_of
from partdiff.analysis.plan import plan_for
from partdiff.analysis.results import Finding, Fix, Report
from partdiff.snapshot import RuleVerdict


def with_ended_refusals(report: Report, fix: Fix) -> Fix:
    """The plan, resolving also each root whose remedy it has and whose checks no longer fail.

    Runs know an operator by its name, which the reshapes around a MatMul share with the product.
    So a later finding about the product would make it seem that the reshapes were still refused.
    """
    if fix is not plan_for(report, fix.side) or fix.placed is None:
        return fix
    on_host = (node for node in fix.placed.nodes if node.region is None)
    standing = {_check(verdict) for node in on_host for verdict in node.attempts}
    for root in report.root_causes:
        if root.side != fix.side or root.id in fix.resolves:
            continue
        at, checks = step_with_remedy(report, root), _failed_checks(report, root)
        if at is not None and checks and checks.isdisjoint(standing):
            steps = list(fix.steps)
            steps[at] = replace(steps[at], resolves=[*steps[at].resolves, root.id])
            fix = replace(fix, steps=steps, resolves=[*fix.resolves, root.id])
    return fix


def step_with_remedy(report: Report, finding: Finding) -> int | None:
    """The position of the plan's first step that applies one of the finding's remedies."""
    plan = plan_for(report, finding.side)
    changes = Changes(finding.side, report.side(finding.side).snapshot)
    flags = set(changes.flags(frozenset(filter(changes.possible, finding.remedies))))
    steps = plan.steps if plan else []
    return next((at for at, step in enumerate(steps) if flags.intersection(step.flags)), None)


def _failed_checks(report: Report, root: Finding) -> set[tuple[str, str, str]]:
    """Empty unless a check refused each of the root's operators."""
    graph = report.side(root.side).snapshot.partitioned
    verdicts = [attempt_of(graph.nodes[n], "refused") for n in root.node_ids] if graph else []
    return set() if None in verdicts else {_check(each) for each in verdicts if each}


def _check(verdict: RuleVerdict) -> tuple[str, str, str]:
    return verdict.rule, verdict.condition, verdict.subject
