"""What is drawn for one graph: boxes and arrows, with their words and sizes but no positions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.wording.english import size
from partdiff.report.escaping import visible
from partdiff.snapshot import INPUT, Node, Operand

Place = Literal["region", "host", "unplaced", "input", "output"]

BOX_HEIGHT = 34
CAPTION_HEIGHT = 28
# The page sets these texts in a monospaced font, so their widths need no font to measure.
_TITLE_ADVANCE, _SMALL_ADVANCE = 7.3, 6.1
_LONGEST_TITLE, _LONGEST_NAME = 28, 32
_HOST_TAG = 34


@dataclass
class Box:
    """A node of the graph, at the same index. After those come outputs, and then empty regions."""

    title: str
    name: str
    place: Place
    region: int | None = None

    @property
    def width(self) -> int:
        title = len(self.title) * _TITLE_ADVANCE + (_HOST_TAG if self.place == "host" else 0)
        padding = 26 if self.place in ("input", "output") else 18
        return round(max(title, small_width(self.name), 90) + padding)


@dataclass
class Arrow:
    tail: int
    head: int
    caption: tuple[str, ...] = ()
    """The type and the size of a tensor that crosses a region's boundary."""
    carries_weights: bool = False


@dataclass
class Diagram:
    boxes: list[Box]
    arrows: list[Arrow]
    """Each leads from an earlier box to a later one."""


def diagram_of(side: PlacedGraph) -> Diagram:
    graph = side.graph
    names = [side.short(node.names[0]) if node.names else "" for node in graph.nodes]
    scope = _shared_scope(list(filter(None, names)))
    boxes = [
        Box(_cut_middle(node.op), _cut_start(name, scope), _place(side, node), node.region)
        for node, name in zip(graph.nodes, names, strict=True)
    ]
    uses = [(operand, node.id) for node in graph.nodes for operand in node.inputs]
    for number, operand in enumerate(graph.outputs, 1):
        uses.append((operand, len(boxes)))
        title = f"output {number}" if graph.outputs[1:] else "output"
        boxes.append(Box(title, _cut_middle(str(operand.type)), "output"))
    for region in empty_regions(side):
        uses += [(operand, len(boxes)) for operand in graph.regions[region].passes_through]
        boxes.append(Box("pass-through", "returns its input", "region", region))
    arrows: dict[tuple[int, int, int], Arrow] = {}
    for operand, head in uses:
        if operand.node is not None:
            weights = operand.node in side.outline.static
            crosses = boxes[operand.node].region != boxes[head].region
            caption = _caption(operand, weights) if crosses else ()
            arrows[operand.node, operand.index, head] = Arrow(operand.node, head, caption, weights)
    return Diagram(boxes, list(arrows.values()))


def empty_regions(side: PlacedGraph) -> list[int]:
    return [number for number, region in enumerate(side.figures.regions) if not region.ops]


def region_title(region: int) -> str:
    return f"region {region + 1}"


def small_width(*lines: str) -> int:
    return round(max(map(len, lines)) * _SMALL_ADVANCE)


def _place(side: PlacedGraph, node: Node) -> Place:
    if node.op == INPUT:
        return "input"
    if not side.ok:
        return "unplaced"
    return "host" if node.region is None else "region"


def _caption(operand: Operand, weights: bool) -> tuple[str, ...]:
    tensor = operand.type
    if not tensor.dtype:
        return ("type unknown",)
    told = f"{'≥ ' if None in tensor.shape else ''}{size(tensor.nbytes)}"
    return visible(str(tensor)), f"{told}, once" if weights else told


def _cut_middle(text: str) -> str:
    shown = visible(text)
    half = _LONGEST_TITLE // 2
    return shown if len(shown) <= _LONGEST_TITLE else f"{shown[: half - 1]}…{shown[-half:]}"


def _shared_scope(names: list[str]) -> str:
    """The outermost scope, if most names are in it: usually the model's own name."""
    scopes = Counter(name[: name.find("/", 1) + 1] for name in names)
    return next((scope for scope, uses in scopes.items() if 2 * uses > len(names)), "")


def _cut_start(name: str, scope: str) -> str:
    """Exporters put the scopes first, so it is the end of a name that tells nodes apart."""
    shown = visible(name.removeprefix(scope))
    return shown if len(shown) <= _LONGEST_NAME else "…" + shown[1 - _LONGEST_NAME :]
