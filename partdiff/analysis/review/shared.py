"""In a diff, finds the causes that both sides have, and that only cut at other operators."""

from __future__ import annotations

from dataclasses import replace

from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding


def without_mirrored_roots(
    findings: list[Finding], left: PlacedGraph, right: PlacedGraph
) -> list[Finding]:
    """Tell such a cause once: on the side that has it in more places, or else the one ranked first.

    A reshape before a bias in one file and after it in the other is one difference, and not two.
    """
    roots = [each for each in findings if each.role == "root" and each.check and each.node_ids]
    pairs = [
        (later, earlier)
        for later in reversed(roots)
        for earlier in roots
        if later.side != earlier.side and _rule(later) == _rule(earlier)
    ]
    if not pairs:
        return findings
    comparison = Comparison(left, right)
    views = {left.name: comparison.left, right.name: comparison.right}

    told_by: dict[str, Finding] = {}  # for each root that is dropped, the one that stays
    for dropped, kept in pairs:
        is_covered = _places(views[dropped.side], dropped) <= _places(views[kept.side], kept)
        if is_covered and kept.id not in told_by:
            told_by.setdefault(dropped.id, kept)

    staying = {each.id for each in told_by.values()}
    result = []
    for each in findings:
        roots_left = [root for root in each.caused_by if root not in told_by]
        if each.id in told_by or (each.caused_by and not roots_left):
            continue
        if each.id in staying:
            note = f"{views[each.side].other.label} is cut by the same rule, at other operators"
            each = replace(each, notes=[*each.notes, note])
        result.append(replace(each, caused_by=roots_left))
    return result


def _rule(finding: Finding) -> tuple[str, str, str]:
    assert finding.check is not None
    return finding.code, finding.check.rule, finding.check.condition


def _places(view: View, finding: Finding) -> set[tuple[int, str]]:
    """Each operator, with the matched layer that it follows. Both sides number those alike."""
    return {(view.anchors_above[node], view.side[node].op) for node in finding.node_ids}
