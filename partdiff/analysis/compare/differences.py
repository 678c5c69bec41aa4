"""The one meaning of "worse", for `diff`, the gate and the search for fixes.

Each loss stands alone. Nothing is added up, so no gain elsewhere can make up for one.
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.compare.views import Comparison, View
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Difference, Differences, Kind
from partdiff.snapshot import Node, ops


def differences(comparison: Comparison) -> Differences:
    """How the right side is placed, against the left. Both must have been partitioned."""
    views = comparison.left, comparison.right
    if comparison.right.unrelated:
        return Differences([Difference("incomparable", "right")])
    changes = [_at("other-graph", view, [node]) for view in views for node in _rebuilt(view)]
    for view in views:
        if view.side.snapshot.partial:  # what a dump leaves out may differ
            changes.append(Difference("incomparable", view.side.name))
    return Differences(losses=lags(comparison.right), gains=lags(comparison.left), changes=changes)


def lags(view: View) -> list[Difference]:
    """Each place in which the view's own side is placed worse than the other."""
    return list(_lags(view))


def _lags(view: View) -> Iterator[Difference]:
    side = view.side
    for node in view.stranded:
        yield _at("on-host", view, [node])
    for layer in side.outline.layers:
        if not side.offloaded(layer) and _is_new_work(view, layer):
            yield _at("new-on-host", view, [layer])
    for node in view.new_heavy_on_host:
        yield _at("new-on-host", view, [node])
    touched = set()  # the regions whose loss is already told as a split
    for gap in view.gaps:
        ends = side.regions(gap.above) | side.regions(gap.below)
        if view.splits(gap):
            hosts = [copy for copy in map(side.host_copy, gap.between) if copy is not None]
            yield _at("split", view, hosts or [gap.below])
            touched |= ends
    for region, nodes in view.added_regions.items():
        if region not in touched:
            yield _at("new-region", view, nodes)


def _is_new_work(view: View, layer: Node) -> bool:
    """A layer without a partner, or with more weights than its partner on the host."""
    if layer.id not in view.pairs:
        return layer.id not in view.respelled_on_host
    if layer.id in view.split:
        ours, theirs = view.mirror.partners(view.partners(layer)[0]), view.partners(layer)
        if all(map(view.other.offloaded, theirs)):
            return False  # it is told as stranded
        return _host_macs(view.side, ours) > _host_macs(view.other, theirs) and not view.resized
    (partner,) = view.partners(layer)
    if view.other.offloaded(partner) or not (layer.type.dtype and partner.type.dtype):
        return False
    return _weights(layer, view.resized) > _weights(partner, view.resized)


def _host_macs(side: PlacedGraph, layers: list[Node]) -> int:
    return sum(ops.macs(layer) for layer in layers if not side.offloaded(layer))


def _weights(layer: Node, resized: bool) -> float:
    """Leaves out what follows from the size of the model's input."""
    if len(layer.inputs) < 2 or (resized and ops.family(layer) == "matmul"):
        return 0
    data, kernel = (operand.type for operand in layer.inputs[:2])
    if not resized or not data.shape:
        return kernel.elements if ops.family(layer) != "matmul" else ops.macs(layer)
    return kernel.elements / (data.shape[ops.channel_axis(layer, len(data.shape))] or 1)


def _rebuilt(view: View) -> list[Node]:
    """What makes this side another graph, without being a loss."""
    if view.compares_builds:
        return view.changed
    return [layer for layer in view.unmatched_layers if view.side.offloaded(layer)]


def _at(kind: Kind, view: View, nodes: list[Node]) -> Difference:
    names = view.side.names(nodes)
    return Difference(kind, view.side.name, tuple(node.id for node in nodes), tuple(names))
