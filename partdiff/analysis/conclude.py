"""From snapshots to a report, without fixes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis import notes
from partdiff.analysis.causes import (
    different_computation,
    importer_fault,
    region_dropped,
)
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
    Finding,
    Report,
    SideReport,
    Unexplained,
)
from partdiff.snapshot import Snapshot

R = TypeVar("R", bound=Report)


@collector_paused()
def conclude_show(snapshot: Snapshot) -> Report:
    side = PlacedGraph("left", snapshot)
    findings, unexplained = explain(side)
    return Report([_summary(side)], ranked(findings, [side]), [], unexplained, notes.caveats(side))


@collector_paused()
def conclude_diff(
    left: Snapshot, right: Snapshot, labels: tuple[str, str] | None = None
) -> DiffReport:
    if labels is None and left.model.name == right.model.name:
        labels = f"left {left.model.name}", f"right {right.model.name}"
    first, second = labels or ("", "")
    sides = [PlacedGraph("left", left, first), PlacedGraph("right", right, second)]
    comparison = Comparison(*sides)
    both_ran = all(side.ok for side in sides)
    report = DiffReport(
        [_summary(side) for side in sides],
        notes=notes.caveats_of_both(*sides),
        alignment=_alignment(comparison, both_ran),
    )
    views = comparison.left, comparison.right
    for view in views:
        if both_ran or not view.side.ok:
            findings, unexplained = explain(view.side, view)
            report.findings += findings
            report.unexplained += unexplained
        else:
            report.findings += importer_fault.faults(Diagnosis(view.side))
    report.findings = ranked(report.findings, sides)
    if both_ran:
        report.differences = differences(comparison)
        report.same_placement = report.differences.same
        report.notes += notes.remarks(comparison, report.same_placement)
    return report


def revised(
    report: R,
    sides: list[PlacedGraph],
    tested: Mapping[str, tuple[list[Finding], list[Unexplained]]],
    known: Mapping[str, Knowledge],
) -> R:
    """With these sides' hypotheses replaced by what experiments made of them."""
    findings = [each for each in report.findings if each.side not in tested]
    unexplained = [each for each in report.unexplained if each.side not in tested]
    for found, left in tested.values():
        findings += found
        unexplained += left
    findings = _across_sides(findings) if len(tested) == 2 else findings
    last = sides[-1]
    if known[last.name].counterparts and not report.failed:
        diagnosis = Diagnosis(last, Comparison(*sides).right, known[last.name])
        advice = different_computation.elsewhere(diagnosis, findings)
        findings += [replace(each, id=f"{each.id} compared") for each in advice]
    return replace(report, findings=ranked(findings, sides), unexplained=unexplained)


def _across_sides(findings: list[Finding]) -> list[Finding]:
    """Where only the largest region is kept, one side's cut can make the sides keep others."""
    roots = [each for each in findings if each.role == "root"]
    causes = [each for each in roots if each.code != region_dropped.CAUSE.code or each.gain]
    idle = {each.id for each in roots if causes and all(c.side != each.side for c in causes)}
    return [
        replace(each, role="consequence", caused_by=[cause.id for cause in causes])
        if idle & {each.id, *each.caused_by}
        else each
        for each in findings
    ]


def _summary(side: PlacedGraph) -> SideReport:
    return SideReport(side.name, side.label, side.snapshot, side.figures)


def _alignment(comparison: Comparison, placed: bool) -> AlignmentSummary:
    def differing(view: View) -> list[int]:
        if not placed:
            return []
        cut = [node for gap in view.gaps for node in (gap.below, *gap.between)]
        cut += [node for nodes in view.added_regions.values() for node in nodes]
        moved = [*view.stranded, *view.unmatched_layers, *view.new_heavy_on_host]
        return sorted({node.id for node in (*moved, *cut)})

    return AlignmentSummary(
        comparison.left.matched_layers,
        len(comparison.left.unmatched_layers),
        len(comparison.right.unmatched_layers),
        len(comparison.alignment.by_weights),
        sorted(comparison.alignment.pairs.items()),
        differing(comparison.left),
        differing(comparison.right),
    )
