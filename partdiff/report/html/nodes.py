"""What the page says of a node when it is selected."""

from __future__ import annotations

import json
from typing import Any

from partdiff.analysis.compare.attributes import describe
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.wording.english import listing, reason_for, sentence
from partdiff.report.html.diagram import region_title
from partdiff.report.view.summary import NO_MERGING
from partdiff.snapshot import INPUT, Node, RuleVerdict, Tensor

_FIRST = ("op", "operands", "result")
_BLANK = {
    "names": [],
    "joined": [],
    "source": "",
    "aliases": [],
    "history": "",
    "attributes": [],
    "reasons": [],
}


def node_details(side: PlacedGraph, node: Node) -> dict[str, Any]:
    described = describe(node)
    order = [*_FIRST, *sorted(described.keys() - _FIRST)]
    on_host = side.ok and node.op != INPUT and node.region is None
    return {
        "op": node.op,
        "names": list(map(side.short, node.names)),
        "joined": [name for name in node.names if side.short(name) != name],
        "source": node.source_op,
        "aliases": [f"{node.op}#{node.id}", *side.names([node]), *_region_names(side, node.region)],
        "where": _where(side, node),
        "history": _history(node),
        "attributes": [[name, _spelt(described[name])] for name in order],
        "reasons": _reasons(side, node) if on_host else _why_apart(side, node),
    }


def output_details(tensor: Tensor) -> dict[str, Any]:
    told = {"op": "output", "where": "An output of the model"}
    return {**_BLANK, **told, "attributes": [["result", str(tensor)]]}


def pass_through_details(side: PlacedGraph, region: int) -> dict[str, Any]:
    passed = [str(operand.type) for operand in side.graph.regions[region].passes_through]
    return {
        **_BLANK,
        "op": "pass-through",
        "aliases": _region_names(side, region),
        "where": _in_region(side, region),
        "history": "This region has no operator: it returns the tensor that it is given.",
        "attributes": [["result", ", ".join(passed)]] if passed else [],
    }


def _spelt(value: Any) -> str:
    if value and isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _where(side: PlacedGraph, node: Node) -> str:
    if node.op == INPUT:
        return "An input of the model"
    if not side.ok:
        return "Not placed: the pipeline did not finish"
    if node.region is None:
        return "On the host"
    return _in_region(side, node.region)


def _in_region(side: PlacedGraph, region: int) -> str:
    title, *others = _region_names(side, region)
    return " ".join([f"In {title}", *(f"({name})" for name in others)])


def _region_names(side: PlacedGraph, region: int | None) -> list[str]:
    """A baseline's regions have no names but their numbers."""
    if region is None:
        return []
    return list(dict.fromkeys([region_title(region), side.graph.regions[region].name]))


def _history(node: Node) -> str:
    facts = [
        (node.source_op, f"From the file's {node.source_op}."),
        (node.added_by, f"Added by {node.added_by}."),
        (node.composite, f"Part of the pattern {node.composite}."),
        (node.copy_of is not None, "A copy: overlapping patterns each took this operator."),
    ]
    return " ".join(text for known, text in facts if known)


def _reasons(side: PlacedGraph, node: Node) -> list[dict[str, Any]]:
    """Why an operator is on the host: one entry for each distinct thing that a rule said."""
    reasons = {(reason_for(a), a.rule): _reason(a) for a in node.attempts}
    if reasons:
        return list(reasons.values())
    if node.after_partition:
        text = "It was added after the regions were drawn, so the backend never judged it."
    elif side.snapshot.evidence == "inferred":
        text = "Unknown: a dump does not record the backend's checks."
    else:
        text = "Unknown: no rule of the backend was seen to judge it."
    return [{"text": text, "source": "", "code": []}]


def _why_apart(side: PlacedGraph, node: Node) -> list[dict[str, Any]]:
    """Why an offloaded operator does not share a region with an offloaded neighbour."""
    if node.region is None or side.snapshot.merges_regions:
        return []
    neighbours = (side[number].region for number in (*node.producers, *side.consumers[node.id]))
    others = sorted({region for region in neighbours if region is not None} - {node.region})
    if not others:
        return []
    text = f"It touches {listing(map(region_title, others))}. {NO_MERGING}"
    return [{"text": text, "source": "", "code": []}]


def _reason(attempt: RuleVerdict) -> dict[str, Any]:
    clause = reason_for(attempt)
    if attempt.outcome == "accepted":
        clause = f"the backend accepts it{', but ' + clause if clause else ''}"
    source = " at ".join(filter(None, [attempt.rule, attempt.location]))
    values = [f"# {name} = {value}" for name, value in attempt.values.items()]
    return {
        "text": sentence(clause or "the backend refused it, and gave no reason"),
        "source": f"{source} ({attempt.evidence})".lstrip(),
        "code": [*filter(None, [attempt.condition]), *values],
    }
