"""A simple model of the time that one inference takes. The reference has its formula."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from partdiff.analysis.align import Outline
from partdiff.snapshot import INPUT, Node, ops, work
from partdiff.snapshot.device import Device


@dataclass(frozen=True)
class RegionEstimate:
    """In seconds."""

    saves: float
    """The time that its operators would take on the host, less their time on the accelerator."""
    costs: float
    """Its transfers and its launch."""


@dataclass(frozen=True)
class Estimate:
    """In seconds. Nothing is measured, and nothing overlaps."""

    compute: float
    transfer: float
    launches: float
    host_alone: float
    """The same operators, with none of them offloaded."""
    complete: bool = True
    """False if it leaves out heavy operators whose work cannot be counted."""
    regions: list[RegionEstimate] = field(default_factory=list)

    @property
    def total(self) -> float:
        return self.compute + self.transfer + self.launches

    @property
    def losing_regions(self) -> list[int]:
        """The positions of those that cost more than they save."""
        return [at for at, each in enumerate(self.regions) if each.costs > each.saves]


def estimate(outline: Outline, traffic: Mapping[int, int], device: Device) -> Estimate:
    """`traffic` has the boundary bytes of each region."""
    running = [n for n in outline.graph.nodes if n.op != INPUT and n.id not in outline.static]
    amounts = {node.id: _work(node) for node in running}
    by_place: Counter[int | None] = Counter()
    for node in running:
        by_place[node.region] += amounts[node.id] or 0
    host, accelerator = device.host_macs_per_second, device.accelerator_macs_per_second
    regions = range(len(outline.graph.regions))
    return Estimate(
        compute=by_place[None] / host + sum(by_place[at] for at in regions) / accelerator,
        transfer=sum(traffic[at] for at in regions) / device.link_bytes_per_second,
        launches=len(regions) * device.launch_seconds,
        host_alone=sum(by_place.values()) / host,
        complete=None not in amounts.values(),
        regions=[
            RegionEstimate(
                saves=by_place[at] / host - by_place[at] / accelerator,
                costs=traffic[at] / device.link_bytes_per_second + device.launch_seconds,
            )
            for at in regions
        ],
    )


def _work(node: Node) -> int | None:
    """A heavy operator's MACs. Another counts one for each element that it reads or writes."""
    if work.is_heavy(node):
        return work.macs(node)
    if ops.family(node) in ("reshape", "identity"):
        return 0
    # A lookup or a slice touches only what it returns, and a reduction all that it reads.
    reduces = ops.family(node) not in ("take", "gather", "gather_nd", "strided_slice")
    read = [each.type.elements for each in node.inputs if reduces and each.node is not None]
    return max([node.type.elements, *read])
