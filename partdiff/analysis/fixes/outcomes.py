"""What became of a finding in a later run of the same model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple

from partdiff.analysis.figures import Figures
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Gain
from partdiff.snapshot import Node


def gain(baseline: PlacedGraph, after: PlacedGraph, beyond: PlacedGraph | None = None) -> Gain:
    """What a later run wins over the model as it is. See `gain_in_figures` for `beyond`."""
    return gain_in_figures(baseline.figures, after.figures, beyond.figures if beyond else None)


def gain_in_figures(baseline: Figures, after: Figures, beyond: Figures | None = None) -> Gain:
    """What `after` wins over the baseline, less what the run `beyond` had already won of that.

    Both runs are measured against the baseline, and never against each other. `beyond` may be far
    worse than the model is, and to undo that wins the user nothing.
    """
    won = _won(baseline, after)
    if beyond is None:
        return won
    pairs = zip(astuple(won), astuple(_won(baseline, beyond)), strict=True)
    return Gain(*(_added(total, earlier) for total, earlier in pairs))


def _won(old: Figures, new: Figures) -> Gain:
    """Counts the work that leaves the host. A rewrite that splits a layer in two wins no layer.

    A run that failed has no regions or bytes to compare with.
    """
    compared = old.status == "ok"
    return Gain(
        old.layers.on_host - new.layers.on_host,
        old.macs.on_host - new.macs.on_host,
        len(old.regions) - len(new.regions) if compared else 0,
        old.boundary_bytes - new.boundary_bytes if compared else 0,
    )


def _added(total: int, earlier: int) -> int:
    """The part of a win, or of a loss, that an earlier run did not have."""
    if total < earlier:
        return total - earlier
    return max(total, 0) - max(earlier, 0)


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
    heirs = {node.id for node in successors(nodes, before, after)}
    still = {_identity(node) for node in blamed if node.id in heirs}
    gone = sum(_identity(node) not in still for node in nodes if _identity(node) is not None)
    # What a pass made has no name to be known by, so it is counted.
    for op, number in Counter(node.op for node in nodes if _identity(node) is None).items():
        fewer = before.figures.host_ops.get(op, 0) - after.figures.host_ops.get(op, 0)
        left = sum(node.op == op and _identity(node) is None for node in blamed)
        gone += min(number, max(fewer, number - left, 0))
    return gone / len(nodes)


def successors(nodes: Sequence[Node], before: PlacedGraph, after: PlacedGraph) -> list[Node]:
    """What these operators are in a later run, or what a rewrite put in their place.

    One node of a file may be several operators. The others of them are no successors.
    """
    ours = {(_identity(node), node.op) for node in nodes}
    known = {(_identity(node), node.op) for node in before.graph.nodes}
    named = {identity for identity, _ in ours} - {None}

    def succeeds(node: Node) -> bool:
        key = _identity(node), node.op
        return key in ours or (key[0] in named and key not in known)

    return list(filter(succeeds, after.graph.nodes))


def _identity(node: Node) -> str | int | None:
    """Runs number their nodes differently, but share the imported graph."""
    return node.names[0] if node.names else node.origin
