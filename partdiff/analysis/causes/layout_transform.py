"""A layout_transform or transpose stands between operators that would share a region.

Exporters put transposes around operators that have only one layout, and ConvertLayout puts a
layout_transform around each operator that it cannot convert. If the backend does not take them,
they cut a region in two. The fix that is tried cancels those that undo each other.

Transforms are often an effect and not a cause: a pipeline that converts the host's part back to
NCHW adds them wherever a region ends. Those are reported as a consequence.

The transposes of attention, of a recurrent cell and of a matrix product are part of what these
compute. They are reported as any other operator that the backend does not take.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, distinct, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import maker
from partdiff.analysis.diagnosis.links import host_stretch
from partdiff.analysis.diagnosis.purpose import is_importers_move
from partdiff.analysis.diagnosis.structures import ATTENTION, RECURRENT
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing, operators, reason_for
from partdiff.snapshot import Node, ops

_MATRIX_PRODUCTS = (
    "MatMul",
    "MatMulInteger",
    "Gemm",
    "BatchMatMul",
    "BatchMatMulV2",
    "BATCH_MATMUL",
)


def _transform(blocker: Blocker) -> Node | None:
    return next((n for n in blocker.suspects[::-1] if ops.family(n) == "transpose"), None)


def _at_edge(diagnosis: Diagnosis, node: Node) -> bool:
    """A pass that converts the layers' layout must do so before the first and after the last."""
    inner = diagnosis.once(_between_layers)
    by_pass = node.origin is None and bool(node.added_by) and diagnosis.view is None
    return node.id in diagnosis.side.at_edge or (by_pass and node.id not in inner)


def _between_layers(diagnosis: Diagnosis) -> set[int]:
    outline = diagnosis.side.outline
    below = {layer.id for layer in outline.layers}
    above = set(below)
    for node in outline.nodes:
        if below.intersection(outline.producers[node.id]):
            below.add(node.id)
    for node in reversed(outline.nodes):
        if above.intersection(outline.consumers[node.id]):
            above.add(node.id)
    return below & above


def _beside(diagnosis: Diagnosis, node: Node) -> set[int]:
    """The refused operators that a pass could not convert, and put this transform next to."""
    side = diagnosis.side
    if node.origin is not None or not node.added_by:
        return set()
    around = (side[other] for other in host_stretch(side, [node.id], dropped=False))
    return {each.id for each in around if each.attempts and each.op != node.op}


def _is_computation(blocker: Blocker, node: Node) -> bool:
    """Attention and recurrent cells transpose in any layout, and so does an imported MatMul.

    The backend's verdict on such a transpose is then the cause.
    """
    diagnosis = blocker.diagnosis
    if blocker.attempt is None or node.op.endswith("layout_transform"):
        return False
    is_matrix_product = node.source_op in _MATRIX_PRODUCTS and is_importers_move(diagnosis, node)
    return is_matrix_product or diagnosis.structures.get(node.id) in (ATTENTION, RECURRENT)


def claim(blocker: Blocker) -> Hashable | None:
    node = _transform(blocker)
    if node is None or blocker.outcome == "accepted":
        return None
    diagnosis = blocker.diagnosis
    if node.after_partition:
        return True
    if _is_computation(blocker, node) or any(v.concept == "rank" for v in node.attempts):
        return None  # another layout would not help
    return node.op, _at_edge(diagnosis, node), bool(_beside(diagnosis, node))


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    side = diagnosis.side
    nodes = distinct(map(_transform, blockers))
    if nodes[0].after_partition:
        return _aftermath(diagnosis, nodes)
    attempt = blockers[0].attempt
    verb = "stands" if len(nodes) == 1 else "stand"
    if _at_edge(diagnosis, nodes[0]):
        where = "at the network's start or end, on the host"
    elif diagnosis.view:
        where = f"between operators that are offloaded in {diagnosis.other_label}"
    else:
        where = "between other operators, on the host"
    readers = dict.fromkeys(reader.op for node in nodes for reader in side.outline.readers(node))
    return diagnosis.finding(
        CAUSE.code,
        distinct(nodes + nodes_of(blockers)),
        maker(side, nodes[0], []),
        f"{operators(nodes)} {verb} {where}" + (f": {reason_for(attempt)}." if attempt else "."),
        role="advice" if _at_edge(diagnosis, nodes[0]) else "root",
        check=attempt,
        evidence="" if attempt else "inferred",
        notes=[f"what comes next: {listing(readers)}"] if readers else [],
        help="export the model in one layout throughout",
        remedies=remedies_for(blockers),
        follows_from=[_beside(diagnosis, node) for node in nodes if not _at_edge(diagnosis, node)],
    )


def _aftermath(diagnosis: Diagnosis, nodes: list[Node]) -> Finding:
    hedge = "probably " if diagnosis.side.snapshot.evidence == "inferred" else ""
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        maker(diagnosis.side, max(nodes, key=lambda node: node.after_partition), []),
        f"The pipeline {hedge}added {operators(nodes)} where the host's layout meets a region's.",
        role="advice",
        follows_from=[host_stretch(diagnosis.side, (node.id for node in nodes))],
    )


def _left_by_passes(side: PlacedGraph) -> list[Node]:
    return [n for n in side.outline.nodes if n.op.endswith("layout_transform") and n.region is None]


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    """They are the most striking thing in a dump, so say so when they are innocent."""
    if diagnosis.view is None or all(f.role != "root" for f in diagnosis.findings):
        return
    blamed = {node for finding in diagnosis.findings for node in finding.node_ids}
    nodes = [node for node in _left_by_passes(diagnosis.side) if node.id not in blamed]
    innocent = not any(finding.code.startswith("layout-") for finding in diagnosis.findings)
    if innocent and len(nodes) > len(_left_by_passes(diagnosis.view.other)):
        yield _aftermath(diagnosis, nodes)


CAUSE = Cause("layout-transform", __doc__, claim, describe, survey, helps_by_remedy=True)
