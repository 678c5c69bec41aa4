"""Supported operators stay on the host because their region was pruned or was not the largest.

PyXIR keeps a single island of supported layers. TensorRT, DNNL and Marvell prune regions that they
find invalid or not worth running, and a rules file may do either. One refused operator can thus
send many supported ones back to the host.

This is a consequence when something else cut the graph into islands. Fix that.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.links import host_stretch
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import operators
from partdiff.snapshot import ops


def _offloaded_elsewhere(diagnosis: Diagnosis) -> set[str]:
    """In a dump with a single region, the operators that are known to be supported."""
    graph = diagnosis.side.graph
    return {n.op for n in graph.nodes if n.region is not None} if len(graph.regions) == 1 else set()


def claim(blocker: Blocker) -> Hashable | None:
    if blocker.attempt and blocker.outcome == "accepted":
        return blocker.attempt.rule, blocker.attempt.condition
    # A dump has no verdicts. There, this needs another cause that cut the graph into islands.
    diagnosis = blocker.diagnosis
    is_cut = any(finding.role == "root" for finding in diagnosis.findings)
    if not (blocker.unjudged and diagnosis.view and is_cut):
        return None
    return True if blocker.node.op in diagnosis.once(_offloaded_elsewhere) else None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes, attempt = nodes_of(blockers), blockers[0].attempt
    one = len(nodes) == 1
    if attempt:
        state = "is supported but stays" if one else "are supported but stay"
        reason = attempt.reason
    else:
        state = "stays" if one else "stay"
        reason = "the only region holds the same operators, so the backend probably keeps just one"
    harmless = all(
        node.id in diagnosis.side.at_edge and ops.only_moves_data(node) for node in nodes
    )
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        "backend",
        f"{operators(nodes)} {state} on the host: {reason.rstrip('.')}.",
        role="advice" if harmless else "root",
        help="give these operators a layer to share a region with, or leave them on the host",
        follows_from=[]
        if harmless
        else [host_stretch(diagnosis.side, (node.id for node in nodes))],
        check=attempt,
        remedies=remedies_for(blockers),
    )


# A cut that cannot be assumed away still leaves islands.
CAUSE = Cause("region-dropped", __doc__, claim, describe, outlasts_assumptions=True)
