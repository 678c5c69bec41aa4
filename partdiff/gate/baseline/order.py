"""An order of a graph's nodes that does not depend on how a file lists its outputs."""

from __future__ import annotations

import hashlib
import json

from partdiff.snapshot import Graph, Node, Operand


def canonical_order(graph: Graph) -> tuple[list[Node], list[Operand]]:
    """The nodes, depth first from the sorted outputs, and those outputs."""
    digests: list[str] = []
    for node in graph.nodes:
        operands = [(str(o.type), o.node is not None and digests[o.node]) for o in node.inputs]
        told = [node.op, node.attrs, node.region is None, operands, str(node.type)]
        digests.append(hashlib.sha256(json.dumps(told, sort_keys=True).encode()).hexdigest())

    def rank(node: int | None) -> tuple[str, ...]:
        # The digest only breaks ties, so that a change higher up seldom swaps two branches.
        if node is None:
            return ()
        return str(graph.nodes[node].type), graph.nodes[node].op, digests[node]

    outputs = sorted(graph.outputs, key=lambda o: (rank(o.node), o.index, str(o.type)))
    roots = [output.node for output in outputs if output.node is not None]
    pending = [*roots, *sorted(range(len(graph.nodes)), key=rank)][::-1]
    placed: dict[int, Node] = {}
    while pending:
        node = graph.nodes[pending[-1]]
        waiting = [producer for producer in node.producers if producer not in placed]
        if waiting:
            pending += waiting[::-1]
        else:
            placed.setdefault(pending.pop(), node)
    return list(placed.values()), outputs
