"""Losses and gains as phrases. The model is the right side of the report."""

from __future__ import annotations

from collections.abc import Iterable

from partdiff.analysis.results import Difference, DiffReport, Kind
from partdiff.analysis.wording.english import count, listing, operators, size
from partdiff.snapshot import Node, ops
from partdiff.snapshot.parts import source_layers


def losses(report: DiffReport, found: list[Difference]) -> list[str]:
    if any(each.kind == "incomparable" for each in found):
        most = max(side.figures.layers.total for side in report.sides)
        return [f"only {report.alignment.matched_layers} of {count(most, 'layer')} match"]
    told = []
    if moved := _nodes(report, found, "on-host"):
        layers = len(source_layers(moved))
        told.append(f"{count(layers, 'layer') if layers else operators(moved)} moved to the host")
    if added := _nodes(report, found, "new-on-host"):
        if layers := len(source_layers(added)):
            told.append(f"{count(layers, 'new or changed layer')} on the host")
        if others := [node for node in added if not ops.is_layer(node)]:
            told.append(f"new heavy work on the host: {operators(others)}")
    if cuts := [each for each in found if each.kind == "split"]:
        told.append(f"a region is split at {_names(cuts)}")
    if regions := [each for each in found if each.kind == "new-region"]:
        held = _names(regions)
        told.append(count(len(regions), "new region") + (f" for {held}" if held else ""))
    return told


def gains(report: DiffReport) -> list[str]:
    found, told = report.differences.gains, []
    if moved := _nodes(report, found, "on-host"):
        layers = len(source_layers(moved))
        told.append(f"{count(layers, 'more layer') if layers else operators(moved)} offloaded")
    if gone := _nodes(report, found, "new-on-host"):
        what = (
            count(len(source_layers(gone)), "layer")
            if all(map(ops.is_layer, gone))
            else operators(gone)
        )
        told.append(f"{what} on the host removed or made smaller")
    if joined := sum(each.kind == "split" for each in found):
        told.append(f"{count(joined, 'region boundary', 'region boundaries')} removed")
    if dropped := sum(each.kind == "new-region" for each in found):
        told.append(f"{count(dropped, 'region')} no longer needed")
    return told


def changes(report: DiffReport) -> list[str]:
    """What makes the placement another one, and neither worse nor better."""
    told = []
    for side, how in (("right", "new or changed"), ("left", "gone or changed")):
        own = [change for change in report.differences.changes if change.side == side]
        if nodes := _nodes(report, own, "other-graph"):
            told.append(f"{operators(nodes)} {how}")
    return told


def figures(report: DiffReport, *, only_rises: bool = False) -> list[str]:
    """These follow from the losses and gains, or from the model's size, and decide nothing."""
    then, now = report.left.figures, report.right.figures
    return [
        f"{what} {'rose' if after > before else 'fell'} from {_from_to(before, after)}"
        for what, before, after in (
            ("regions", len(then.regions), len(now.regions)),
            ("boundary bytes", then.boundary_bytes, now.boundary_bytes),
        )
        if after > before or (after < before and not only_rises)
    ]


def _from_to(*numbers: int) -> str:
    """Rounded, unless that would hide the change."""
    rounded = [size(number, "") for number in numbers]
    return " to ".join(rounded if len(set(rounded)) > 1 else (f"{n:,}" for n in numbers))


def _nodes(report: DiffReport, found: Iterable[Difference], kind: Kind) -> list[Node]:
    return [
        graph.nodes[node]
        for each in found
        if each.kind == kind and (graph := report.side(each.side).snapshot.partitioned)
        for node in each.node_ids
    ]


def _names(found: list[Difference]) -> str:
    return listing(dict.fromkeys(name for each in found for name in each.nodes))
