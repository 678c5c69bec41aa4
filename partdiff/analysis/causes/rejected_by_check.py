"""The backend has a rule for the operator, and an attribute, dtype, shape or producer failed it.

partdiff watches the backend's own check run, and reports the clause that failed, its file and line,
and the values that it saw. In a diff it adds how the operator differs from its offloaded partner.

If the clause tests a backend option, the other value of that option is tried. Otherwise the model
or the backend has to change.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from partdiff.analysis.causes import layout_mismatch
from partdiff.analysis.compare.attributes import attribute_changes
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import refusal_maker
from partdiff.analysis.diagnosis.links import NodeSets
from partdiff.analysis.diagnosis.purpose import help_if_unavoidable, purpose
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing, stay
from partdiff.snapshot import Aspect, ops


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.outcome != "refused":
        return None
    first = blocker.refusals[0]
    return first.location or first.rule, first.condition, first.subject


def _follows_from(diagnosis: Diagnosis, blockers: list[Blocker]) -> NodeSets:
    """An axis has another number in another layout, and a producer may be refused itself."""
    ours, aspect = blockers[0].node.type.shape, blockers[0].refusals[0].aspect
    theirs = [partner.type.shape for partner in blockers[0].partners]
    if aspect is Aspect.AXIS and any(t != ours and Counter(t) == Counter(ours) for t in theirs):
        layouts = [each for each in diagnosis.findings if each.code == layout_mismatch.CAUSE.code]
        return [{node for finding in layouts for node in finding.node_ids}]
    return [blocker.refused_neighbours for blocker in blockers]


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    first = min(blockers, key=lambda blocker: not ops.is_layer(blocker.node))
    nodes, attempt = nodes_of(blockers), first.refusals[0]
    seen = dict.fromkeys(blocker.refusals[0].observed for blocker in blockers)
    seen.pop(attempt.observed)
    notes = [f"elsewhere it is {listing(seen)}"] if seen else []
    notes += [f"also refused: {other.reason}" for other in first.refusals[1:3]]
    tested = first.neighbour or first.node
    introduced_by = refusal_maker(diagnosis.side, tested, attempt.subject, first.partners)
    if diagnosis.view:
        changes = [c for p in first.partners[:1] for c in attribute_changes(first.node, p)]
        changes = [c for c in changes if c.name.startswith(attempt.subject)] or changes
        notes += [c.told(f"in {diagnosis.other_label}") for c in changes[:3]]
        if (
            diagnosis.side.snapshot.settings != diagnosis.view.other.snapshot.settings
            and not changes
        ):
            introduced_by = "configuration"
    counterparts = (diagnosis.places.counterpart_at(node) for node in nodes)
    replacements = [
        counterpart.replacement
        for counterpart in counterparts
        if counterpart and counterpart.replacement
    ]
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        introduced_by,
        f"{stay(nodes)}: {attempt.reason.rstrip('.')}.{purpose(diagnosis, nodes)}",
        role="advice" if attempt.concept == "deliberate" else "root",
        help=help_if_unavoidable(diagnosis, nodes)
        or "change this operator in the model so that it meets the backend's limit",
        follows_from=_follows_from(diagnosis, blockers),
        check=attempt,
        notes=notes,
        remedies=[*remedies_for(blockers), *replacements],
    )


CAUSE = Cause("rejected-by-check", __doc__, claim, describe)
