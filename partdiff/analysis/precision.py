"""Finds the layers that are offloaded, but run in another precision than the file gives them."""

from __future__ import annotations

from dataclasses import dataclass

from partdiff.snapshot import Graph, Node, ops


@dataclass
class OtherPrecision:
    """Offloaded layers that the file has in one dtype, and that the backend is given in another."""

    in_file: str
    runs_in: str
    layers: int = 0
    macs: int = 0


def other_precision(
    offloaded: list[Node], graph: Graph, imported: Graph | None
) -> list[OtherPrecision]:
    """`offloaded` are layers of the partitioned `graph`. A dump has no imported graph."""
    found: dict[tuple[str, str], OtherPrecision] = {}
    for layer in offloaded:
        if imported is not None and layer.origin is not None:
            in_file = _dtype_in_file(imported, imported.nodes[layer.origin])
        else:
            in_file = _dtype_in_file(graph, layer)
        runs_in = _dtype_in_region(graph, layer)
        # Lowering widens integers, and changes their sign, without changing a result.
        both_integers = "int" in in_file and "int" in runs_in
        if in_file and runs_in and in_file != runs_in and not both_integers:
            tally = found.setdefault((in_file, runs_in), OtherPrecision(in_file, runs_in))
            tally.layers += 1
            tally.macs += ops.macs(layer)
    return list(found.values())


def _dtype_in_file(graph: Graph, layer: Node) -> str:
    """In the QDQ form, a float layer that reads dequantised data stands for an integer layer."""
    return _data_dtype(_dequantiser(graph, layer) or layer)


def _dtype_in_region(graph: Graph, layer: Node) -> str:
    """A backend that is given the dequantise operator too is free to compute in integers."""
    dequantiser = _dequantiser(graph, layer)
    return _data_dtype(dequantiser if dequantiser and dequantiser.region is not None else layer)


def _data_dtype(node: Node) -> str:
    return node.inputs[0].type.dtype if node.inputs else ""


def _dequantiser(graph: Graph, layer: Node) -> Node | None:
    """The dequantise operator that feeds a layer its data, through any moves and padding."""
    node = layer
    while node.inputs and node.inputs[0].node is not None:
        node = graph.nodes[node.inputs[0].node]
        if ops.meaning(node) == "dequantize":
            return node
        if not ops.only_moves_data(node) and ops.family(node) != "pad":
            break
    return None
