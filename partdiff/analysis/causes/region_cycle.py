"""Supported neighbours cannot merge, since a path between them leaves the region.

With a = conv(x), b = unsupported(a) and add(a, b), one region for the convolution and the addition
would have to stop, wait for the host, and go on. TVM therefore makes two regions. The finding names
the operator on the host; offloading or removing it lets the regions merge.
"""

from __future__ import annotations

from collections.abc import Hashable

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


def claim(blocker: Blocker) -> Hashable | None:
    return True if detour(blocker) else None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes = nodes_of(blockers)
    detours = distinct(map(detour, blockers))
    return diagnosis.finding(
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


CAUSE = Cause("region-cycle", __doc__, claim, describe)
