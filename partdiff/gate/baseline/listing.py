"""A partitioned graph as one short line for each operator, and back.

A line is [place, call] or [place, call, details]. It refers to other lines and regions by how far
back they are, so inserting a layer changes only the lines around it.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from partdiff.analysis.align import Outline
from partdiff.analysis.align.buckets import group
from partdiff.gate.baseline.order import canonical_order
from partdiff.snapshot import Graph, Node, Operand, Region, Tensor, ops, parts
from partdiff.snapshot.codec import DecodeError, decode

Line = list[Any]

_CALL = re.compile(r"(.+)\(([^()]*)\) -> ([^()]*)", re.DOTALL)
_PLACE = re.compile(r"host|new region|region(?: \^([1-9]\d*))?")
_EDGE = re.compile(r"\^([1-9]\d*)(?:\.(\d+))?(?: as (.+))?")
_TENSOR = re.compile(r"(\S+)\[((?:-?\d+|\?)(?:,(?:-?\d+|\?))*)?\]")


@dataclass
class Listing:
    operators: list[Line]
    outputs: list[str]
    usual_attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By operator: the values that its lines leave out."""
    empty_regions: int = 0
    passed_through: list[list[str]] = field(default_factory=list, compare=False)
    """What empty regions take and give back. Only figures need it, and a baseline may lack it."""


def to_listing(graph: Graph) -> Listing:
    nodes, outputs = canonical_order(graph)
    rows = {node.id: row for row, node in enumerate(nodes)}
    by_op = sorted(group(nodes, lambda node: node.op).items())
    usual = {op: found for op, same in by_op if (found := _usual(same))}
    regions: dict[int, int] = {}
    patterns: dict[int, int] = {}
    originals: dict[int, int] = {}
    first_parts: dict[str, int] = {}

    def operand(each: Operand, row: int) -> str:
        if each.node is None:
            return f"{'unbound ' if each.unbound else ''}{each.type}"
        implied = graph.nodes[each.node].outputs[each.index : each.index + 1] == [each.type]
        index = f".{each.index}" if each.index else ""
        return f"^{row - rows[each.node]}{index}{'' if implied else f' as {each.type}'}"

    lines = []
    for row, node in enumerate(nodes):
        details = dict(sorted(node.attrs.items()))
        for key, value in usual.get(node.op, {}).items():
            if details[key] == value:
                del details[key]
        if node.source_op and node.source_op.lower() != ops.bare(node.op).replace("_", ""):
            details["@from"] = node.source_op
        if node.composite_id is not None:
            back = row - patterns.setdefault(node.composite_id, row)
            details["@pattern"] = back or node.composite
        if back := row - originals.setdefault(
            node.id if node.copy_of is None else node.copy_of, row
        ):
            details["@copy"] = back
        if part := parts.shared_name(node.names):
            details["@part"] = row - first_parts.setdefault(part, row)
        place = "host"
        if node.region in regions:
            back = len(regions) - 1 - regions[node.region]
            place = f"region ^{back}" if back else "region"
        elif node.region is not None:
            place, regions[node.region] = "new region", len(regions)
            if graph.regions[node.region].takes_tuple:
                details["@takes_tuple"] = True
        operands = ", ".join(operand(each, row) for each in node.inputs)
        call = f"{node.op}({operands}) -> {', '.join(map(str, node.outputs))}"
        lines.append([place, call, details] if details else [place, call])
    ends = [operand(output, len(nodes)) for output in outputs]
    static = Outline(graph).static
    passed = (
        [str(each.type) for each in region.passes_through if each.node not in static]
        for region in graph.regions
    )
    return Listing(
        lines, ends, usual, len(graph.regions) - len(regions), sorted(filter(None, passed))
    )


def _usual(nodes: list[Node]) -> dict[str, Any]:
    """Only neutral values and words, or a new layer could tip the vote and change every line."""

    def neutral(key: str, value: Any) -> bool:
        if isinstance(value, list):
            return all(item == (0 if "pad" in key else 1) for item in value)
        return isinstance(value, str) or value in (None, 0, 1)

    usual = {}
    for key in sorted(set.intersection(*(set(node.attrs) for node in nodes))):
        values = (node.attrs[key] for node in nodes if neutral(key, node.attrs[key]))
        for value, _ in Counter(map(json.dumps, values)).most_common(1):
            usual[key] = json.loads(value)
    return usual


def to_graph(listing: Listing) -> Graph:
    graph = Graph()
    for number, line in enumerate(listing.operators, 1):
        try:
            graph.nodes.append(_node(line, graph, listing.usual_attributes))
        except DecodeError as error:
            raise DecodeError(f"operator {number}: {error}") from None
    graph.outputs = [_operand(output, graph) for output in listing.outputs]
    if not 0 <= listing.empty_regions <= 100_000:
        raise DecodeError(f"there cannot be {listing.empty_regions} empty regions")
    empty = [Region("empty region") for _ in range(listing.empty_regions)]
    for region, types in zip(empty, listing.passed_through, strict=False):
        region.passes_through = [Operand(_tensor(each)) for each in types]
    graph.regions += empty
    return graph


def _node(line: Line, graph: Graph, usual: dict[str, dict[str, Any]]) -> Node:
    if len(line) not in (2, 3):
        raise DecodeError("expected a place, a call and perhaps details")
    place = _match(_PLACE, line[0], "a place")
    op, operands, results = _match(_CALL, line[1], "a call").groups()
    details = decode(dict[str, Any], line[2]) if line[2:] else {}
    node = Node(
        len(graph.nodes),
        op,
        [_operand(each, graph) for each in operands.split(", ") if each],
        [_tensor(each) for each in results.split(", ") if each],
        source_op=decode(str, details.pop("@from", "")),
    )
    pattern = details.pop("@pattern", None)
    if isinstance(pattern, str):
        node.composite, node.composite_id = pattern, node.id
    elif pattern is not None:
        first = _earlier(graph, pattern)
        node.composite, node.composite_id = first.composite, first.composite_id
    if "@copy" in details:
        node.copy_of = _earlier(graph, details.pop("@copy")).id
    if "@part" in details:  # of a split layer, whose first part is so many lines above
        back = details.pop("@part")
        first_part = _earlier(graph, back).id if back else node.id
        node.names = [f"{parts.PART_MARK}{first_part}"]
    takes_tuple = bool(details.pop("@takes_tuple", False))
    if place[0] == "new region":
        graph.regions.append(Region(f"region {len(graph.regions) + 1}", takes_tuple=takes_tuple))
    if place[0] != "host":
        node.region = len(graph.regions) - 1 - int(place[1] or 0)
        if node.region < 0:
            raise DecodeError("its region was never opened")
    node.attrs = {**usual.get(op, {}), **details}
    return node


def _operand(text: str, graph: Graph) -> Operand:
    if not text.startswith("^"):
        return Operand(_tensor(text.removeprefix("unbound ")), unbound=text.startswith("unbound "))
    back, position, stated = _match(_EDGE, text, "an operand").groups()
    producer, index = _earlier(graph, int(back)), int(position or 0)
    if not stated and index >= len(producer.outputs):
        raise DecodeError(f"{text} is a result that is not there")
    return Operand(_tensor(stated) if stated else producer.outputs[index], producer.id, index)


def _earlier(graph: Graph, back: Any) -> Node:
    if not 0 < decode(int, back) <= len(graph.nodes):
        raise DecodeError(f"there is no operator {back} lines above")
    return graph.nodes[-back]


def _tensor(text: str) -> Tensor:
    if text == str(Tensor()):
        return Tensor()
    dtype, sizes = _match(_TENSOR, text, "a type").groups("")
    return Tensor(tuple(None if s == "?" else int(s) for s in sizes.split(",") if s), dtype)


def _match(pattern: re.Pattern[str], text: Any, wanted: str) -> re.Match[str]:
    found = pattern.fullmatch(decode(str, text))
    if found is None:
        raise DecodeError(f"expected {wanted}, found {text!r:.40}")
    return found
