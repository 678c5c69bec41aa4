"""All that the page's script needs to draw and explain a report's graphs, as JSON."""

from __future__ import annotations

import json
from typing import Any

from markupsafe import Markup

from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Report
from partdiff.report import escaping
from partdiff.report.html.diagram import (
    BOX_HEIGHT,
    Diagram,
    diagram_of,
    empty_regions,
    region_title,
)
from partdiff.report.html.dot import Positions
from partdiff.report.html.folds import find_folds
from partdiff.report.html.layout import lay_out
from partdiff.report.html.nodes import node_details, output_details, pass_through_details
from partdiff.report.html.pairing import PagePairing
from partdiff.report.view.entries import Entry


def graph_data(report: Report, entries: list[Entry]) -> Markup | None:
    """The content of a script element, or None if no side got as far as a graph."""
    sides = [PlacedGraph(side.name, side.snapshot, side.label) for side in report.sides]
    if not any(side.graph.nodes for side in sides):
        return None
    pairing = PagePairing(report, sides)
    data = {
        "boxHeight": BOX_HEIGHT,
        "differences": any(pairing.differing),
        "sides": [_side(side, index, pairing) for index, side in enumerate(sides)],
        "changes": {left: pairing.changed_attributes(left) for left in pairing.partners[0]},
        "findings": _findings(report, entries),
    }
    text = json.dumps(_printable(data), separators=(",", ":"), ensure_ascii=False)
    return Markup(escaping.without_commands(text, escaping.JSON).replace("<", "\\u003c"))


def _findings(report: Report, entries: list[Entry]) -> list[dict[str, Any]]:
    """A check's other comparison has only its last side, the model, in common with this one."""
    names = [side.name for side in report.sides]
    return [
        {
            "role": each.title,
            "code": each.tag,
            "message": each.text,
            "side": names.index(each.side.name),
            "nodes": each.node_ids
            if each.side.name == names[-1] or each.side is report.sides[0]
            else [],
        }
        for each in entries
    ]


def _side(side: PlacedGraph, index: int, pairing: PagePairing) -> dict[str, Any]:
    diagram = diagram_of(side)
    positions, complete = lay_out(diagram)
    notable = pairing.notable(index)
    if not pairing.compared:
        notable |= {end for a in diagram.arrows if a.caption for end in (a.tail, a.head)}
    folds = find_folds(diagram, positions, notable, compared=pairing.compared)
    return {
        "label": side.label,
        "notice": _notice(side, complete),
        "width": positions.width,
        "height": positions.height,
        "nodes": _nodes(side, diagram, positions, pairing.partners[index]),
        "marked": sorted(pairing.marked(index)),
        "arrows": [
            {
                "ends": [arrow.tail, arrow.head],
                "curve": positions.curves[number],
                "caption": arrow.caption,
                "at": positions.captions.get(number),
            }
            for number, arrow in enumerate(diagram.arrows)
        ],
        "frames": [
            {"title": region_title(region), "corners": corners}
            for region, *corners in positions.frames
        ],
        "folds": [vars(fold) for fold in folds],
    }


def _nodes(
    side: PlacedGraph, diagram: Diagram, positions: Positions, partners: dict[int, int]
) -> list[dict[str, Any]]:
    details = [node_details(side, node) for node in side.graph.nodes]
    details += [output_details(operand.type) for operand in side.graph.outputs]
    details += [pass_through_details(side, region) for region in empty_regions(side)]
    return [
        {
            **vars(box),
            **details[number],
            "x": positions.centres[number][0],
            "y": positions.centres[number][1],
            "width": box.width,
            "partner": partners.get(number),
        }
        for number, box in enumerate(diagram.boxes)
    ]


def _notice(side: PlacedGraph, laid_out: bool) -> str:
    if not side.graph.nodes:
        return "There is no graph: this side failed before it was imported."
    notices = [] if side.ok else ["The graph as imported: the pipeline did not finish."]
    notices += [] if laid_out else ["Graphviz did not finish, so operators stand in one column."]
    return " ".join(notices)


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return escaping.visible(value)
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return value
