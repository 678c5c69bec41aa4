"""A Graph as a list of edges, as a networkx graph and as DOT."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

from partdiff.snapshot import INPUT, Graph, Node, Tensor

if TYPE_CHECKING:
    import networkx

__all__ = ["Edge", "edges", "to_dot", "to_networkx"]

_LONGEST_LINE = 200


@dataclass(frozen=True)
class Edge:
    """Output `index` of node `source` is operand `position` of node `target`."""

    source: int
    target: int
    position: int
    index: int
    type: Tensor


def edges(graph: Graph) -> list[Edge]:
    """By target, then by position. Constants are not nodes, so they have no edges."""
    return [
        Edge(operand.node, node.id, position, operand.index, operand.type)
        for node in graph.nodes
        for position, operand in enumerate(node.inputs)
        if operand.node is not None
    ]


def to_networkx(graph: Graph) -> networkx.MultiDiGraph:
    """Nodes are keyed by their id, and edges by their operand position."""
    import networkx

    result = networkx.MultiDiGraph(
        outputs=[(output.node, output.index) for output in graph.outputs]
    )
    for node in graph.nodes:
        region = None if node.region is None else graph.regions[node.region]
        result.add_node(
            node.id,
            op=node.op,
            names=list(node.names),
            attrs=copy.deepcopy(node.attrs),
            shapes=[output.shape for output in node.outputs],
            dtypes=[output.dtype for output in node.outputs],
            constants={at: o for at, o in enumerate(node.inputs) if o.node is None},
            region=node.region,
            region_name=region.name if region else "",
            compiler=region.compiler if region else "",
            composite=node.composite,
            composite_id=node.composite_id,
        )
    for edge in edges(graph):
        result.add_edge(
            edge.source,
            edge.target,
            key=edge.position,
            position=edge.position,
            index=edge.index,
            shape=edge.type.shape,
            dtype=edge.type.dtype,
            bytes=edge.type.nbytes,
        )
    return result


def to_dot(graph: Graph) -> str:
    """Each region is a cluster. Nodes show their names and attributes, edges their types."""
    members: dict[int | None, list[str]] = {}
    for node in graph.nodes:
        shape = ", shape=ellipse" if node.op == INPUT else ""
        members.setdefault(node.region, []).append(f"n{node.id} [label={_describe(node)}{shape}];")
    lines = ["node [shape=box];", *members.get(None, [])]
    for index, region in enumerate(graph.regions):
        lines.append(f"subgraph cluster_{index} {{")
        lines.append(f"  label={_label(region.name, region.compiler)};")
        lines += [f"  {member}" for member in members.get(index, [])]
        lines.append("}")
    for edge in edges(graph):
        output = f"output {edge.index}" if len(graph.nodes[edge.source].outputs) > 1 else ""
        lines.append(f"n{edge.source} -> n{edge.target} [label={_label(output, str(edge.type))}];")
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _describe(node: Node) -> str:
    return _label(
        node.op,
        *node.names,
        node.composite and f"in {node.composite}",
        *(f"{key}={value}" for key, value in node.attrs.items() if value not in (None, "")),
        *(
            f"operand {position}: {operand.type if operand.value is None else operand.value}"
            for position, operand in enumerate(node.inputs)
            if operand.node is None
        ),
    )


def _label(*lines: str) -> str:
    return '"' + "\\n".join(_escape(line) for line in lines if line) + '"'


def _escape(line: str) -> str:
    """Graphviz expands both backslash escapes and HTML entities in a quoted label."""
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE] + "..."
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    return shown.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
