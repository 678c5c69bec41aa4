"""No pattern matched.

The backend takes this operator only as part of a pattern, and the operators around it are not the
ones that any pattern asks for. TVM does not say why a match failed, so partdiff lays the backend's
patterns over the graph and reports the nearest one, and where it stopped. The finding is therefore
inferred.

A pattern can also be wrong: TVM 0.19's TensorRT patterns for squeeze and nn.pad have the wrong
number of operands, and never match. A respelling of the operator is tried where there is one.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import maker
from partdiff.analysis.diagnosis.purpose import help_if_unavoidable, purpose
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import operators, reason_for, stay
from partdiff.snapshot import Aspect

_HELP = "write this part of the model as a pattern expects it, or add a pattern to the backend"


def _their_pattern(blocker: Blocker) -> str:
    """The pattern that spans a gap on the other side, on a backend whose regions are patterns."""
    view, gap = blocker.diagnosis.view, blocker.gap
    if gap is None or view is None or view.side.snapshot.merges_regions:
        return ""
    ends = [partner for end in (gap.above, gap.below) for partner in view.partners(end)]
    return ends[0].composite if len({end.composite_id for end in ends}) == 1 else ""


def claim(blocker: Blocker) -> Hashable | None:
    attempt = blocker.attempt
    if attempt is None or attempt.outcome != "unmatched":
        return _their_pattern(blocker) or None
    return attempt.rule, attempt.reason


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    first, nodes = blockers[0], nodes_of(blockers)
    attempt = first.attempt
    if attempt is None:
        message = (
            f"Pattern {_their_pattern(first)} joins {operators(nodes)} to the operator before "
            f"in {diagnosis.other_label}, and did not match here, so regions split."
        )
        return diagnosis.finding(
            CAUSE.code, nodes, "unknown", message, evidence="inferred", help=_HELP
        )
    introduced_by = "backend" if attempt.aspect is Aspect.ARITY else "unknown"
    if diagnosis.view and introduced_by == "unknown":
        introduced_by = maker(diagnosis.side, first.neighbour or first.node, [])
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        introduced_by,
        f"{stay(nodes)}: {reason_for(attempt)}.{purpose(diagnosis, nodes)}",
        check=attempt,
        help=help_if_unavoidable(diagnosis, nodes) or _HELP,
        remedies=remedies_for(blockers),
        follows_from=[blocker.refused_neighbours for blocker in blockers],
    )


CAUSE = Cause("pattern-miss", __doc__, claim, describe)
