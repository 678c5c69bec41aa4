"""Follows a node back to whoever made it what it is."""

from __future__ import annotations

import re
from collections.abc import Callable

from partdiff.analysis.placed import PlacedGraph
from partdiff.snapshot import Node, PassRecord, ops


def last_pass(side: PlacedGraph, did_it: Callable[[PassRecord], bool]) -> str:
    record = next((r for r in reversed(side.snapshot.passes) if did_it(r)), None)
    if record is None:
        return "unknown"
    return "configuration" if record.by_user else f"pass:{record.name}"


def maker(side: PlacedGraph, node: Node, partners: list[Node]) -> str:
    """Who chose this operator: a pass, the importer, or whatever wrote the file."""
    origin = side.origin(node)
    if origin is None or origin.op != node.op:
        return last_pass(side, lambda r: node.op in r.added and node.added_by in ("", r.name))
    if node.attrs.get("computes"):
        return "importer"
    source = _plain(origin.source_op)
    if not source:
        return "unknown"
    if source == _plain(ops.bare(node.op)):
        return "exporter"
    theirs = {
        _plain(name) for p in partners if p.op != node.op for name in (p.source_op, ops.bare(p.op))
    }
    assert side.snapshot.imported is not None
    siblings = [n for n in side.snapshot.imported.nodes if n.names == origin.names]
    expanded = len(siblings) > 1 and not ops.is_layer(node)
    return "importer" if source in theirs or expanded else "exporter"


def refusal_maker(side: PlacedGraph, node: Node, subject: str, partners: list[Node]) -> str:
    """Who gave an operator the attribute or the operands that a check refused."""
    origin = side.origin(node)
    if origin is None or origin.op != node.op or _tested(origin, subject) == _tested(node, subject):
        return maker(side, node, partners)
    added = [side[p] for p in node.producers if side[p].added_by]
    return maker(side, added[-1], []) if added and subject == "constant" else "unknown"


def _tested(node: Node, subject: str) -> object:
    if subject in node.attrs:
        return node.attrs[subject]
    return [(o.type.dtype, sorted(o.type.shape, key=str), o.node is None) for o in node.inputs]


def layout_maker(side: PlacedGraph, node: Node, attribute: str, layout: str) -> str:
    origin = side.origin(node)
    if origin is None:
        return "unknown"
    if origin.attrs.get(attribute) == layout:
        return "exporter"
    return last_pass(side, lambda r: layout in r.relaid or layout in r.converts.get(node.op, ()))


def _plain(op: str) -> str:
    return re.sub(r"v\d$", "", op.replace("_", "").lower())
