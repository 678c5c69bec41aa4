"""The backend has no rule for this operator.

No pattern names it, and it has no target attribute for this backend. In a diff, this is reported
for an operator that only one side has, such as a cast, a reshape or a stop_fusion between layers.

Remove the operator from the model, spell it with operators that the backend knows, or teach the
backend. A respelling is tried where there is one.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import maker
from partdiff.analysis.diagnosis.purpose import help_if_unavoidable, is_importers_move, purpose
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import stay

_HELP = "use an operator that the backend supports, or add a rule for this one to the backend"


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.outcome == "no-rule" or (
        blocker.unjudged and not blocker.partners and blocker.diagnosis.view
    ):
        only_here = blocker.diagnosis.view is not None and not blocker.partners
        return only_here and blocker.node.op, blocker.node.id in blocker.diagnosis.side.at_edge
    return None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    first, nodes = blockers[0], nodes_of(blockers)
    only_here = diagnosis.view is not None and not first.partners
    them = "it" if len(nodes) == 1 else "them"
    is_inferred = first.attempt is None or first.attempt.evidence == "inferred"
    reason = "probably has" if is_inferred else "has"
    at_edge = first.node.id in diagnosis.side.at_edge
    notes = [f"{diagnosis.other_label} has no such operator there"] if only_here else []
    introduced_by = maker(diagnosis.side, first.node, []) if only_here else "backend"
    if all(is_importers_move(diagnosis, node) for node in nodes):
        introduced_by = "importer"
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        introduced_by,
        f"{stay(nodes)}: the backend {reason} no rule for {them}.{purpose(diagnosis, nodes)}",
        role="advice" if at_edge else "root",
        check=first.attempt,
        notes=["that only moves data at the model's inputs or outputs"] if at_edge else notes,
        help="" if at_edge else help_if_unavoidable(diagnosis, nodes) or _HELP,
        remedies=remedies_for(blockers),
    )


CAUSE = Cause("unsupported-op", __doc__, claim, describe)
