"""A waiver excuses the losses that its findings account for, and nothing else."""

from __future__ import annotations

import fnmatch

from partdiff.analysis.causes import different_models
from partdiff.analysis.results import Difference, DiffReport, Finding
from partdiff.analysis.wording.english import listing
from partdiff.gate import wording
from partdiff.gate.paths import MODEL_SIDE
from partdiff.gate.results import CheckResult, Verdict
from partdiff.gate.spec import Waiver
from partdiff.snapshot import Graph, ops
from partdiff.snapshot.joined_names import short_names


def excuse(waivers: list[Waiver], verdict: Verdict) -> None:
    if waivers and isinstance(report := verdict.report, DiffReport):
        losses, excused = report.differences.losses, _excused_losses(verdict, report, waivers)
        left = [loss for loss in losses if loss not in excused]
        verdict.waived = bool(losses) and not left
        verdict.unwaived = wording.losses(report, left) if excused else []


def account_for(waivers: list[Waiver], verdicts: list[Verdict], result: CheckResult) -> None:
    """`verdicts` are those before the experiments and after, since these may change a code."""
    comparisons = [verdict for verdict in verdicts if verdict.against != "budgets"]
    for waiver in waivers:
        if any(_matches(waiver, verdict) for verdict in comparisons):
            result.notes.append(f"The waiver for {waiver.code} says: {waiver.reason}")
        else:
            result.errors.append(_stale(waiver, comparisons))


def _excused_losses(verdict: Verdict, report: DiffReport, waivers: list[Waiver]) -> set[Difference]:
    """A loss with two causes needs a waiver for each, and one that is unexplained has none."""
    unknown = {n for each in report.unexplained if each.side == MODEL_SIDE for n in each.node_ids}
    excused: set[Difference] = set()
    standing = {loss for loss in report.differences.losses if unknown.intersection(loss.node_ids)}
    for finding in verdict.findings:
        if _excused(verdict, finding, _meant_for(verdict, finding, waivers)):
            excused |= _accounts_for(finding, report)
        elif finding.role == "root":
            standing |= _accounts_for(finding, report)
    return excused - standing


def _accounts_for(finding: Finding, report: DiffReport) -> set[Difference]:
    """The losses at a finding's own nodes and, for a root cause, at those of its consequences."""
    nodes, kinds = set(finding.node_ids), ["new-region"]
    if finding.code == different_models.CAUSE.code:
        kinds.append("new-on-host")
    elif finding.role == "root":
        kinds += ["on-host", "split"]
        nodes.update(n for f in report.findings if finding.id in f.caused_by for n in f.node_ids)
        # A new layer is different-models' to explain. Other heavy work has causes of its own.
        graph = report.side(finding.side).snapshot.partitioned
        if graph and not any(ops.is_layer(graph.nodes[node]) for node in nodes):
            kinds.append("new-on-host")
    return {
        loss
        for loss in report.differences.losses
        if loss.kind in kinds and finding.role != "consequence" and nodes & set(loss.node_ids)
    }


def _meant_for(verdict: Verdict, finding: Finding, waivers: list[Waiver]) -> list[Waiver]:
    return [w for w in waivers if w.code == finding.code and w.against in ("both", verdict.against)]


def _covers(waiver: Waiver, names: list[str]) -> bool:
    return any(
        name == each or fnmatch.fnmatchcase(name, each) for each in waiver.nodes for name in names
    )


def _names(verdict: Verdict, finding: Finding) -> list[list[str]]:
    """For each of its nodes, the name in the report and, if that is shortened, the whole one."""
    snapshot = verdict.report.side(finding.side).snapshot
    short = short_names(snapshot.imported or snapshot.partitioned or Graph())
    whole = {part: name for name, part in short.items()}
    return [[node, whole.get(node, node)] for node in finding.nodes]


def _excused(verdict: Verdict, finding: Finding, waivers: list[Waiver]) -> bool:
    named = [
        any(_covers(waiver, names) for waiver in waivers) for names in _names(verdict, finding)
    ]
    return any(not waiver.nodes for waiver in waivers) or (bool(named) and all(named))


def _matches(waiver: Waiver, verdict: Verdict) -> bool:
    return any(
        not waiver.nodes or any(_covers(waiver, names) for names in _names(verdict, finding))
        for finding in verdict.findings
        if _meant_for(verdict, finding, [waiver])
    )


def _stale(waiver: Waiver, comparisons: list[Verdict]) -> str:
    codes = dict.fromkeys(f.code for each in comparisons for f in each.findings if f.role == "root")
    if not comparisons:
        why = " There is no baseline or reference, and a budget cannot be waived."
    else:
        why = f" The root causes are: {listing(codes)}." if codes else ""
    return f"The waiver for {waiver.code} matches nothing.{why} Remove it, or correct it."
