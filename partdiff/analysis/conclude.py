"""From snapshots to a report of hypotheses, and from tested hypotheses to a revised report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis import notes
from partdiff.analysis.causes import different_computation, importer_fault, region_dropped
from partdiff.analysis.collector import collector_paused
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.compare.differences import differences
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.ranking import ranked
from partdiff.analysis.results import (
    AlignmentSummary,
    DiffReport,
    Explanation,
    Finding,
    Report,
    SideReport,
)
from partdiff.snapshot import Snapshot

R = TypeVar("R", bound=Report)


@collector_paused()
def conclude_show(snapshot: Snapshot) -> Report:
    """Explain everything that one side leaves on the host."""
    side = PlacedGraph("left", snapshot)
    hypotheses = explain(side)
    return Report(
        [_side_report(side, hypotheses)],
        findings=ranked(hypotheses.findings, [side]),
        unexplained=list(hypotheses.unexplained),
        notes=[*notes.caveats(side), *notes.work_on_weights(side)],
    )


@collector_paused()
def conclude_diff(
    left: Snapshot, right: Snapshot, labels: tuple[str, str] | None = None
) -> DiffReport:
    """Compare two sides, and explain where each lags behind the other."""
    if labels is None and left.model.name == right.model.name:
        labels = f"left {left.model.name}", f"right {right.model.name}"
    first, second = labels or ("", "")
    sides = [PlacedGraph("left", left, first), PlacedGraph("right", right, second)]
    comparison = Comparison(*sides)
    both_ran = all(side.ok for side in sides)
    report = DiffReport(
        [], notes=notes.caveats_of_both(*sides), alignment=_alignment(comparison, both_ran)
    )
    for view in (comparison.left, comparison.right):
        if both_ran or not view.side.ok:
            hypotheses = explain(view.side, view)
        else:  # there is no placement to compare this one with
            hypotheses = Explanation(list(importer_fault.faults(Diagnosis(view.side))))
        report.sides.append(_side_report(view.side, hypotheses))
        report.findings += hypotheses.findings
        report.unexplained += hypotheses.unexplained
    report.findings = ranked(report.findings, sides)
    if both_ran:
        report.differences = differences(comparison)
        report.same_placement = report.differences.same
        report.notes += notes.remarks(comparison, report.same_placement)
    return report


def revised(
    report: R,
    sides: Sequence[PlacedGraph],
    tested: Mapping[str, Explanation],
    right: View | None,
    known: Knowledge,
) -> R:
    """The report with the hypotheses of the `tested` sides replaced by what experiments showed.

    In a diff, `right` is the right side's view and `known` is what fragments showed about it.
    Fragments that differ but move nothing become advice on that side.
    """
    findings = [each for each in report.findings if each.side not in tested]
    unexplained = [each for each in report.unexplained if each.side not in tested]
    for explanation in tested.values():
        findings += explanation.findings
        unexplained += explanation.unexplained
    if len(tested) == 2:
        findings = _across_sides(findings)
    if right and known.counterparts:
        advice = different_computation.elsewhere(Diagnosis(right.side, right, known), findings)
        findings += [replace(each, id=f"{each.id} compared") for each in advice]
    return replace(report, findings=ranked(findings, sides), unexplained=unexplained)


def _across_sides(findings: list[Finding]) -> list[Finding]:
    """Where only the largest region is kept, one side's cut can make the sides keep others.

    If a side's only roots are regions that were dropped, those follow from the other's causes.
    """
    roots = [each for each in findings if each.role == "root"]
    causes = [each for each in roots if each.code != region_dropped.CAUSE.code or each.gain]
    if not causes:
        return findings
    guilty_sides = {cause.side for cause in causes}
    followers = {each.id for each in roots if each.side not in guilty_sides}
    relinked = []
    for each in findings:
        if each.id in followers or followers.intersection(each.caused_by):
            each = replace(each, role="consequence", caused_by=[cause.id for cause in causes])
        relinked.append(each)
    return relinked


def _side_report(side: PlacedGraph, hypotheses: Explanation) -> SideReport:
    return SideReport(side.name, side.label, side.snapshot, side.figures, hypotheses)


def _alignment(comparison: Comparison, both_ran: bool) -> AlignmentSummary:
    def differing(view: View) -> list[int]:
        if not both_ran:
            return []
        moved = [*view.stranded, *view.unmatched_layers, *view.new_heavy_on_host]
        cut = [node for gap in view.gaps for node in (gap.below, *gap.between)]
        cut += [node for nodes in view.added_regions.values() for node in nodes]
        return sorted({node.id for node in (*moved, *cut)})

    return AlignmentSummary(
        matched_layers=comparison.left.matched_layers,
        unmatched_left=len(comparison.left.unmatched_layers),
        unmatched_right=len(comparison.right.unmatched_layers),
        matched_by_weights=len(comparison.alignment.by_weights),
        pairs=sorted(comparison.alignment.pairs.items()),
        differing_left=differing(comparison.left),
        differing_right=differing(comparison.right),
    )
