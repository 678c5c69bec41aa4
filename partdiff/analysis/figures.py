"""What one side offloads, in numbers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from partdiff.analysis.align import Outline
from partdiff.analysis.align.buckets import group
from partdiff.analysis.estimate import Estimate, estimate
from partdiff.analysis.precision import OtherPrecision, other_precision
from partdiff.analysis.wording.english import count, listing
from partdiff.snapshot import EXTERNAL, INPUT, Graph, Node, Snapshot, ops, parts, work
from partdiff.snapshot.record import Status


@dataclass(frozen=True)
class Share:
    offloaded: int = 0
    total: int = 0
    complete: bool = True
    """False if the total leaves out work that cannot be counted."""

    def __str__(self) -> str:
        return f"{self.offloaded} of {self.total}"

    @property
    def on_host(self) -> int:
        return self.total - self.offloaded

    @property
    def percent(self) -> str:
        """Never rounded to none or to all."""
        if not self.complete:
            return "unknown"
        if not self.total:
            return "-"
        if self.offloaded in (0, self.total):
            return "100%" if self.offloaded else "0%"
        value = 100 * self.offloaded / self.total
        return "<0.1%" if value < 0.1 else f"{min(value, 99.9):.1f}%"


@dataclass
class RegionFigures:
    name: str
    ops: dict[str, int] = field(default_factory=dict)
    layers: int = 0
    macs: int = 0
    boundary_bytes: int = 0


@dataclass(frozen=True)
class HeavyOperator:
    """An operator with heavy work that the count of layers, or of MACs, does not show."""

    op: str
    node: str
    """Its name in the user's own file."""
    offloaded: bool
    macs: int | None
    """None where they cannot be counted."""

    @property
    def is_layer(self) -> bool:
        return ops.family_of(self.op) in ops.LAYER_FAMILIES


@dataclass
class Figures:
    """The numbers at the top of a report."""

    status: Status
    regions: list[RegionFigures] = field(default_factory=list)
    host_ops: dict[str, int] = field(default_factory=dict)
    layers: Share = Share()
    macs: Share = Share()
    boundary_bytes: int = 0
    """Each activation that enters or leaves a region, once for each region."""
    other_heavy: list[HeavyOperator] = field(default_factory=list)
    weights: int = 0
    """The number of elements in the layers' constant kernels and matrices."""
    estimate: Estimate | None = None
    """None unless the user gave figures for the hardware."""
    other_precision: list[OtherPrecision] = field(default_factory=list)

    @property
    def other_heavy_on_host(self) -> list[HeavyOperator]:
        """What a count such as "4 of 4 layers" would hide."""
        return [each for each in self.other_heavy if not (each.offloaded or each.is_layer)]

    @property
    def uncounted(self) -> list[HeavyOperator]:
        return [each for each in self.other_heavy if each.macs is None]


def measure(snapshot: Snapshot, outline: Outline) -> Figures:
    """`outline` is of the partitioned graph or, for a side that failed, of the imported one."""
    done = snapshot.status == "ok"
    offloaded = {
        node.id
        for node in outline.heavy
        if done and not any(map(work.is_heavy_on_host, outline.copies[node.id]))
    }
    macs = {node.id: work.macs(node) for node in outline.heavy}
    whole = [all(part.id in offloaded for part in layer) for layer in outline.source_layers]
    figures = Figures(
        snapshot.status,
        layers=Share(sum(whole), len(whole)),
        macs=Share(
            sum(macs[node] or 0 for node in offloaded),
            sum(each or 0 for each in macs.values()),
            complete=None not in macs.values(),
        ),
        other_heavy=[
            HeavyOperator(work.label(node), node.label, node.id in offloaded, macs[node.id])
            for node in outline.heavy
            if macs[node.id] is None or not ops.is_layer(node)
        ],
    )
    for layer in outline.layers:
        constants = [o for o in layer.inputs[1:2] if o.node is None or o.node in outline.static]
        figures.weights += sum(operand.type.elements for operand in constants)
    if done:
        members = group(outline.graph.nodes, lambda node: node.region)
        traffic = _traffic(outline.graph, outline.static)
        for index, region in enumerate(outline.graph.regions):
            inside = members.get(index, [])
            layers = len(parts.source_layers(inside))
            own_macs = sum(work.macs(node) or 0 for node in inside if work.is_heavy(node))
            figures.regions.append(
                RegionFigures(region.name, _count(inside), layers, own_macs, traffic[index])
            )
        figures.host_ops = _count(members.get(None, []))
        figures.boundary_bytes = sum(traffic.values())
        if snapshot.device:
            figures.estimate = estimate(outline, traffic, snapshot.device)
            if snapshot.partial:  # a dump that leaves out part of its model
                figures.estimate = replace(figures.estimate, complete=False)
        taken = [layer for layer in outline.layers if layer.id in offloaded]
        figures.other_precision = other_precision(taken, outline.graph, snapshot.imported)
    return figures


def totals(figures: Figures) -> str:
    return f"{figures.layers} layers in {count(len(figures.regions), 'region')}"


def heavy_tally(operators: list[HeavyOperator]) -> str:
    """Such as "2 einsum and 1 loop"."""
    kinds = Counter(each.op for each in operators)
    return listing(f"{number} {op}" for op, number in kinds.items())


def uncounted_note(figures: Figures) -> list[str]:
    """A sentence that says why there is no share of MACs, if there is none."""
    # A dump's reader has already said this of the functions that the dump does not show.
    uncounted = [each for each in figures.uncounted if each.op != EXTERNAL]
    if not uncounted or figures.status != "ok":
        return []
    names = listing(dict.fromkeys(each.node for each in uncounted), most=2)
    what = f"{heavy_tally(uncounted)} ({names})"
    return [f"The MACs of {what} cannot be counted, so the share that is offloaded is unknown."]


def _count(nodes: list[Node]) -> dict[str, int]:
    return dict(sorted(Counter(node.op for node in nodes if node.op != INPUT).items()))


def _traffic(graph: Graph, static: set[int]) -> Counter[int]:
    """Weights are loaded once, not for each inference, so they do not count."""
    # By region and tensor, so that a tensor with several readers crosses only once.
    crossings: dict[tuple[int | None, int, int], int] = {}
    uses = [(node.region, operand) for node in graph.nodes for operand in node.inputs]
    for reader, operand in [*uses, *((None, operand) for operand in graph.outputs)]:
        if operand.node is not None and operand.node not in static:
            writer = graph.nodes[operand.node].region
            if writer != reader:
                for region in (writer, reader):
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
