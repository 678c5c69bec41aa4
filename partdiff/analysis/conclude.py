"""From snapshots to a report, without fixes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.align import is_resized
from partdiff.analysis.causes import (
    different_computation,
    different_models,
    importer_fault,
    region_dropped,
)
from partdiff.analysis.collector import collector_paused
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.diagnosis import Diagnosis
from partdiff.analysis.differences import differences
from partdiff.analysis.english import count, listing, operators
from partdiff.analysis.explain import explain
from partdiff.analysis.figures import uncounted_note
from partdiff.analysis.knowledge import Knowledge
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
from partdiff.analysis.settings import setting_changes
from partdiff.snapshot import INPUT, Snapshot, ops

R = TypeVar("R", bound=Report)


@collector_paused()
def conclude_show(snapshot: Snapshot) -> Report:
    side = PlacedGraph("left", snapshot)
    findings, unexplained = explain(side)
    notes = [*snapshot.caveats, *uncounted_note(side.figures)]
    return Report([_summary(side)], ranked(findings, [side]), [], unexplained, notes)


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
        notes=_caveats(sides),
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
        report.notes += _remarks(comparison, report.same_placement)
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
    if known[last.name].rivals and not report.failed:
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


def input_sizes(left: PlacedGraph, right: PlacedGraph) -> list[str]:
    """A note, if they differ."""
    inputs = (
        f"{listing(str(node.type) for node in side.outline.inputs)} in {side.label}"
        for side in (left, right)
    )
    told = f"The inputs differ in size: {' against '.join(inputs)}."
    return [told] if is_resized(left.outline, right.outline) else []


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
        comparison.matched_layers,
        len(comparison.left.unmatched_layers),
        len(comparison.right.unmatched_layers),
        len(comparison.alignment.by_weights),
        sorted(comparison.alignment.pairs.items()),
        differing(comparison.left),
        differing(comparison.right),
    )


def _caveats(sides: list[PlacedGraph]) -> list[str]:
    caveats = {side: [*side.snapshot.caveats, *uncounted_note(side.figures)] for side in sides}
    said = Counter(caveat for side in sides for caveat in caveats[side])
    notes = [
        caveat if said[caveat] > 1 else f"{side.label}: {caveat}"
        for side in sides
        for caveat in caveats[side]
    ]
    changes = setting_changes(sides[0].snapshot, sides[1].snapshot)
    if changes:
        notes.append(f"The sides were run differently: {'; '.join(changes)}.")
    return list(dict.fromkeys(notes))


def _remarks(comparison: Comparison, same: bool) -> list[str]:
    """Differences that no finding tells, and what both sides lose."""
    left = comparison.left
    notes: list[str] = []
    if different_models.unrelated(left):
        return notes
    notes += input_sizes(left.side, left.other)
    for view in (left, comparison.right):
        if added := view.added_regions:
            held = operators(node for nodes in added.values() for node in nodes) or "no operator"
            notes.append(f"Only {view.side.label} has {count(len(added), 'region')} with {held}.")
    weighed = [n for n in left.side.outline.layers if any(p.fingerprint for p in left.partners(n))]
    retrained = [
        n for n in weighed if n.fingerprint and n.id not in comparison.alignment.by_weights
    ]
    if retrained:
        notes.append(
            f"The weights differ in {count(len(retrained), 'layer')}, matched by structure."
        )
    for view in (comparison.left, comparison.right) if same else ():
        side = view.side
        moves = [
            side[n] for n in sorted(side.at_edge) if n not in view.pairs and side[n].op != INPUT
        ]
        only_here = [*view.ours.unfolded.values(), *view.ours.extra, *moves]
        if only_here:
            notes.append(f"Only {side.label} has {operators(only_here)}; that moves nothing else.")
    shared = [
        node
        for node in left.side.outline.nodes
        if node.op != INPUT and not ops.only_moves_data(node) and not left.side.offloaded(node)
        if any(not left.other.offloaded(partner) for partner in left.partners(node))
    ]
    if shared:
        notes.append(f"Both sides leave {operators(shared)} on the host; `partdiff show` says why.")
    return notes
