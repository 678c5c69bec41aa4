"""Supported neighbours cannot merge, since a path between them leaves the region.

With a = conv(x), b = unsupported(a) and add(a, b), one region for the convolution and the addition
would have to stop, wait for the host, and go on. TVM therefore makes two regions. The finding names
the operator on the host; offloading or removing it lets the regions merge.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, distinct, nodes_of
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing, operators
from partdiff.snapshot import Node

_MOST_STEPS = 2000


def _members(diagnosis: Diagnosis) -> dict[int | None, list[Node]]:
    members: dict[int | None, list[Node]] = {}
    for node in diagnosis.side.graph.nodes:
        members.setdefault(node.region, []).append(node)
    return members


def detour(blocker: Blocker) -> Node | None:
    """A host operator on a path from the upper region to the lower one."""
    side, gap = blocker.diagnosis.side, blocker.gap
    if gap is None or not side.snapshot.merges_regions:
        return None
    members = blocker.diagnosis.once(_members)
    upper, lower = gap.above.region, gap.below.region
    floor = members[upper][0].id
    # A region runs as one step, so a path may enter it anywhere and leave it anywhere.
    pending: list[tuple[Node, Node | None]] = [
        (node, None) for node in members[lower][:_MOST_STEPS]
    ]
    seen: set[tuple[int, bool]] = set()
    while pending and len(seen) < _MOST_STEPS:
        node, host = pending.pop()
        for producer in (side[number] for number in node.producers if number >= floor):
            if producer.region == upper:
                if host is not None:
                    return host
            elif producer.region != lower and (producer.id, host is None) not in seen:
                seen.add((producer.id, host is None))
                via = producer if producer.region is None else host
                whole = [producer] if producer.region is None else members[producer.region]
                pending += [(member, via) for member in whole]
    return None


def is_on_both_hosts(diagnosis: Diagnosis, node: Node) -> bool:
    """In a diff, whether the other side leaves this operator on the host too."""
    view = diagnosis.view
    partners = view.partners(node) if view else []
    return view is not None and bool(partners) and not any(map(view.other.offloaded, partners))


def claim(blocker: Blocker) -> Hashable | None:
    node = detour(blocker)
    return None if node is None else is_on_both_hosts(blocker.diagnosis, node)


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes = nodes_of(blockers)
    detours = distinct(map(detour, blockers))
    finding = diagnosis.finding(
        CAUSE.code,
        nodes,
        "pass:MergeCompilerRegions" if diagnosis.side.snapshot.passes else "unknown",
        f"{operators(nodes)} cannot join the region above, because another path from that region "
        f"runs through {operators(detours)} on the host.",
        follows_from=[{node.id for node in detours}],
        evidence="inferred",
        notes=[f"on the host: {listing(diagnosis.side.names(detours))}"],
        help="offload or remove the operator on that path",
    )
    if diagnosis.view is None or not is_on_both_hosts(diagnosis, detours[0]):
        return finding
    # What is on both hosts is no difference. The boundary that it forces lies elsewhere here.
    costs_a_region = len(diagnosis.side.graph.regions) > len(diagnosis.view.other.graph.regions)
    is_all_there_is = all(each.role != "root" for each in diagnosis.findings)
    return replace(
        finding,
        role="root" if costs_a_region or is_all_there_is else "advice",
        message=f"A region begins at {operators(nodes)} here, and not in {diagnosis.other_label}, "
        f"because of a path through {operators(detours)} that both sides leave on the host.",
        notes=[],
        help="`partdiff show` says why that is on the host",
    )


CAUSE = Cause("region-cycle", __doc__, claim, describe)
