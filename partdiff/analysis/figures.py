"""What one side offloads, in numbers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from partdiff.analysis.align import Outline
from partdiff.analysis.align.buckets import group
from partdiff.analysis.english import count
from partdiff.snapshot import INPUT, Graph, Node, Snapshot, ops
from partdiff.snapshot.record import Status


@dataclass(frozen=True)
class Share:
    offloaded: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.offloaded} of {self.total}"

    @property
    def percent(self) -> str:
        """Never rounded to none or to all."""
        if self.offloaded in (0, self.total):
            return "-" if not self.total else "100%" if self.offloaded else "0%"
        value = 100 * self.offloaded / self.total
        return "<0.1%" if value < 0.1 else f"{min(value, 99.9):.1f}%"


@dataclass
class RegionFigures:
    name: str
    ops: dict[str, int] = field(default_factory=dict)
    layers: int = 0
    macs: int = 0
    boundary_bytes: int = 0


@dataclass
class Figures:
    status: Status
    regions: list[RegionFigures] = field(default_factory=list)
    host_ops: dict[str, int] = field(default_factory=dict)
    layers: Share = Share()
    macs: Share = Share()
    boundary_bytes: int = 0
    """Each activation that enters or leaves a region, once for each region."""


def measure(snapshot: Snapshot, outline: Outline) -> Figures:
    """`outline` is of the partitioned graph or, for a side that failed, of the imported one."""
    done = snapshot.status == "ok"
    offloaded = [
        layer
        for layer in outline.layers
        if done and all(copy.region is not None for copy in outline.copies[layer.id])
    ]
    figures = Figures(
        snapshot.status,
        layers=Share(len(offloaded), len(outline.layers)),
        macs=Share(sum(map(ops.macs, offloaded)), sum(map(ops.macs, outline.layers))),
    )
    if done:
        members = group(outline.graph.nodes, lambda node: node.region)
        traffic = _traffic(outline.graph, outline.static)
        for index, region in enumerate(outline.graph.regions):
            inside = members.get(index, [])
            layers = [node for node in inside if ops.is_layer(node)]
            macs = sum(map(ops.macs, layers))
            figures.regions.append(
                RegionFigures(region.name, _count(inside), len(layers), macs, traffic[index])
            )
        figures.host_ops = _count(members.get(None, []))
        figures.boundary_bytes = sum(traffic.values())
    return figures


def totals(figures: Figures) -> str:
    return f"{figures.layers} layers in {count(len(figures.regions), 'region')}"


def _count(nodes: list[Node]) -> dict[str, int]:
    return dict(sorted(Counter(node.op for node in nodes if node.op != INPUT).items()))


def _traffic(graph: Graph, static: set[int]) -> Counter[int]:
    """Weights are loaded once, not for each inference, so they do not count."""
    crossings: dict[tuple[int | None, int, int], int] = {}
    uses = [(node.region, operand) for node in graph.nodes for operand in node.inputs]
    for reader, operand in [*uses, *((None, operand) for operand in graph.outputs)]:
        if operand.node is not None and operand.node not in static:
            writer = graph.nodes[operand.node].region
            for region in (writer, reader) if writer != reader else ():
                crossings[region, operand.node, operand.index] = operand.type.nbytes
    traffic: Counter[int] = Counter()
    for (region, _, _), size in crossings.items():
        if region is not None:
            traffic[region] += size
    for index, each in enumerate(graph.regions):
        traffic[index] += sum(
            2 * o.type.nbytes for o in each.passes_through if o.node not in static
        )
    return traffic
