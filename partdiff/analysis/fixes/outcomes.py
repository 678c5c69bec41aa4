"""What became of a finding in a later run of the same model."""

from __future__ import annotations

from collections import Counter

from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Gain
from partdiff.snapshot import Node


def gain(before: PlacedGraph, after: PlacedGraph) -> Gain:
    """What the later run wins. A run that failed has no regions or bytes to compare with."""
    old, new = before.figures, after.figures
    return Gain(
        new.layers.offloaded - old.layers.offloaded,
        new.macs.offloaded - old.macs.offloaded,
        len(old.regions) - len(new.regions) if before.ok else 0,
        old.boundary_bytes - new.boundary_bytes if before.ok else 0,
    )


def cleared(
    finding: Finding, before: PlacedGraph, after: PlacedGraph, found: list[Finding]
) -> float:
    """The share of the finding's operators that none of the later findings blames."""
    if not after.ok or not before.ok:
        return float(after.ok)
    nodes = [before[number] for number in finding.node_ids]
    if not nodes:
        return float(all(each.code != finding.code for each in found))
    blamed = [after[n] for each in found if each.role != "advice" for n in each.node_ids]
    still = {_identity(node) for node in blamed}
    gone = sum(_identity(node) not in still for node in nodes if _identity(node) is not None)
    # What a pass made has no name to be known by, so it is counted.
    for op, number in Counter(node.op for node in nodes if _identity(node) is None).items():
        fewer = before.figures.host_ops.get(op, 0) - after.figures.host_ops.get(op, 0)
        left = sum(node.op == op and _identity(node) is None for node in blamed)
        gone += min(number, max(fewer, number - left, 0))
    return gone / len(nodes)


def _identity(node: Node) -> str | int | None:
    """Runs number their nodes differently, but share the imported graph."""
    return node.names[0] if node.names else node.origin
