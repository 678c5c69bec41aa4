"""Puts each node of the placed graph where the record has it."""

from __future__ import annotations

from typing import Dict, List, Optional

from partdiff.snapshot import Node, Region, work
from partdiff.worker.engines.onnxruntime.reader import Reading
from partdiff.worker.engines.onnxruntime.record import Record, RecordedNode
from partdiff.worker.frontends.onnx.onnx_graphs import nodes_within

Places = Dict[RecordedNode, List[Optional[int]]]
"""The region of each node of the record, or None for the host. Those without a name share a key."""


def assign(placed: Reading, record: Record, compiler: str) -> List[str]:
    """Returns a sentence for each way in which the graph cannot be held to the record."""
    places: Places = {}
    for region, nodes in [*enumerate(record.regions), (None, record.host)]:
        for each in nodes:
            places.setdefault(each, []).append(region)
    unsure = [each.op for each, where in places.items() if len(set(where)) > 1]
    graph, unlisted = placed.graph, []
    graph.regions = [Region(f"{compiler}_{at}", compiler) for at in range(len(record.regions))]
    for number, proto in placed.protos.items():
        node = graph.nodes[number]
        if where := places.get(RecordedNode(proto.name, proto.op_type)):
            node.region = where.pop(0)
        else:
            unlisted.append(node)
        if work.is_control_flow(node):
            inside = [RecordedNode(each.name, each.op_type) for each in nodes_within(proto)[1:]]
            _assign_inside(node, inside, places)
    # Such a node is not in the record because it was folded away, or is itself in parts.
    for node in unlisted:
        node.region = next((graph.nodes[each].region for each in node.producers), None)

    caveats = []
    if unsure:
        caveats.append(
            "ONNX Runtime spelled an operator out, and its record does not name the parts. Which "
            f"{' and '.join(unsure)} is in which region is inferred from their order."
        )
    if loose := [(each.op, region) for each, where in places.items() for region in where]:
        graph.nodes += [
            Node(len(graph.nodes) + at, op, region=r) for at, (op, r) in enumerate(loose)
        ]
        caveats.append(
            f"{len(loose)} of the nodes in ONNX Runtime's record could not be traced to the file. "
            "They are counted where the record has them."
        )
    if unlisted:
        kinds = ", ".join(sorted({node.op for node in unlisted}))
        caveats.append(
            f"ONNX Runtime's record does not list some {kinds}, so their place is inferred."
        )
    return caveats


def _assign_inside(node: Node, inside: List[RecordedNode], places: Places) -> None:
    """A branch or a loop is one node, which lists what the host runs inside it."""
    on_host: List[str] = []
    offloaded: List[str] = []
    for each in inside:
        where = places.get(each)
        region = where.pop(0) if where else node.region
        if each.op != "Constant":
            (on_host if region is None else offloaded).append(each.op)
    node.attrs.update(work.contents(on_host, offloaded), inside_on_host=sorted(on_host))
