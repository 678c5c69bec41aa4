"""Waivers excuse a known cause. They never excuse a budget, a failed run or the unexplained."""

from __future__ import annotations

import fnmatch

from partdiff.analysis.english import listing
from partdiff.analysis.results import Finding
from partdiff.gate.paths import MODEL_SIDE
from partdiff.gate.results import CheckResult, Verdict
from partdiff.gate.spec import Waiver


def apply_waivers(waivers: list[Waiver], result: CheckResult) -> None:
    comparisons = [verdict for verdict in result.verdicts if verdict.against != "budgets"]
    for verdict in comparisons:
        roots = [finding for finding in verdict.findings if finding.role == "root"]
        unexplained = any(each.side == MODEL_SIDE for each in verdict.report.unexplained)
        excused = all(_excused(root, _meant_for(verdict, root, waivers)) for root in roots)
        verdict.waived = bool(verdict.losses and roots) and excused and not unexplained
    for waiver in waivers:
        if any(_matches(waiver, verdict) for verdict in comparisons):
            result.notes.append(f"The waiver for {waiver.code} says: {waiver.reason}")
        else:
            result.errors.append(_stale(waiver, comparisons))


def _meant_for(verdict: Verdict, finding: Finding, waivers: list[Waiver]) -> list[Waiver]:
    return [w for w in waivers if w.code == finding.code and w.against in ("both", verdict.against)]


def _covers(waiver: Waiver, node: str) -> bool:
    return any(node == pattern or fnmatch.fnmatchcase(node, pattern) for pattern in waiver.nodes)


def _excused(finding: Finding, waivers: list[Waiver]) -> bool:
    named = [any(_covers(waiver, node) for waiver in waivers) for node in finding.nodes]
    return any(not waiver.nodes for waiver in waivers) or (bool(named) and all(named))


def _matches(waiver: Waiver, verdict: Verdict) -> bool:
    return any(
        not waiver.nodes or any(_covers(waiver, node) for node in finding.nodes)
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
