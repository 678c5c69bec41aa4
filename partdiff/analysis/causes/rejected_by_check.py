"""The backend has a rule for the operator, and an attribute, dtype, shape or producer failed it.

partdiff watches the backend's own check run, and reports the clause that failed, its file and line,
and the values that it saw. In a diff it adds how the operator differs from its offloaded partner.

If the clause tests a backend option, the other value of that option is tried. Otherwise the model
or the backend has to change.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.attributes import attribute_changes
from partdiff.analysis.blame import refusal_maker
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.english import listing, stay
from partdiff.analysis.results import Finding
from partdiff.snapshot import Aspect, ops


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.outcome != "refused":
        return None
    first = blocker.refusals[0]
    return first.location or first.rule, first.condition, first.subject


def _follows_from_layout(blocker: Blocker) -> bool:
    """An axis has another number in another layout."""
    ours = blocker.node.type.shape
    relaid = any(
        p.type.shape != ours and sorted(p.type.shape, key=str) == sorted(ours, key=str)
        for p in blocker.partners
    )
    blamed = any(finding.code == "layout-mismatch" for finding in blocker.diagnosis.findings)
    return relaid and blamed and blocker.refusals[0].aspect is Aspect.AXIS


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    first = min(blockers, key=lambda blocker: not ops.is_layer(blocker.node))
    nodes, attempt = nodes_of(blockers), first.refusals[0]
    seen = dict.fromkeys(blocker.refusals[0].observed for blocker in blockers)
    seen.pop(attempt.observed)
    notes = [f"elsewhere it is {listing(seen)}"] if seen else []
    notes += [f"{other.rule} refuses too: {other.reason}" for other in first.refusals[1:3]]
    introduced_by = "backend"
    if diagnosis.view:
        changes = [c for p in first.partners[:1] for c in attribute_changes(first.node, p)]
        changes = [c for c in changes if c.name in attempt.reason] or changes
        notes += [c.told(f"in {diagnosis.other_label}") for c in changes[:3]]
        if (
            diagnosis.side.snapshot.settings != diagnosis.view.other.snapshot.settings
            and not changes
        ):
            introduced_by = "configuration"
        else:
            tested = first.neighbour or first.node
            introduced_by = refusal_maker(diagnosis.side, tested, attempt.subject, first.partners)
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        introduced_by,
        f"{stay(nodes)}: {attempt.reason.rstrip('.')}.",
        role="consequence" if _follows_from_layout(first) else "root",
        check=attempt,
        notes=notes,
        remedies=remedies_for(blockers),
    )


CAUSE = Cause("rejected-by-check", __doc__, claim, describe)
