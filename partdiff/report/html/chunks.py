"""Bounds Graphviz's work, which grows much faster than a graph does."""

from __future__ import annotations

import itertools

from partdiff.report.html.diagram import Diagram
from partdiff.report.html.dot import Chunk

_LARGEST_WHOLE = 800
_LARGEST_CHUNK = 150
_ROWS_CROSSED_PER_BOX = 3


def cut(diagram: Diagram) -> list[Chunk]:
    """Consecutive boxes, parted where the fewest arrows pass. Some arrows are in no chunk."""
    total = len(diagram.boxes)
    opened = [0] * (total + 1)
    for arrow in diagram.arrows:
        opened[arrow.tail + 1] += 1
        opened[arrow.head + 1] -= 1
    passing = list(itertools.accumulate(opened))
    starts = [0]
    while total > _LARGEST_WHOLE and total - starts[-1] > _LARGEST_CHUNK:
        last = starts[-1] + _LARGEST_CHUNK
        starts.append(min(range(last, last - _LARGEST_CHUNK // 2, -1), key=passing.__getitem__))
    spans = [range(start, stop) for start, stop in itertools.pairwise([*starts, total])]
    return [Chunk(boxes, _affordable_arrows(diagram, boxes)) for boxes in spans if boxes]


def _affordable_arrows(diagram: Diagram, boxes: range) -> list[int]:
    """Graphviz adds a hidden node for each row that an arrow crosses, so the longest may go."""
    inside = {
        number: arrow
        for number, arrow in enumerate(diagram.arrows)
        if arrow.tail in boxes and arrow.head in boxes
    }
    row = dict.fromkeys(boxes, 0)
    holds_in_place: dict[int, int] = {}
    for number, arrow in inside.items():
        if row[arrow.tail] >= row[arrow.head]:
            row[arrow.head] = row[arrow.tail] + 1
            holds_in_place[arrow.head] = number

    def length(number: int) -> int:
        arrow = inside[number]
        return 1 if arrow.carries_weights else row[arrow.head] - row[arrow.tail]

    kept = set(holds_in_place.values())
    budget = _ROWS_CROSSED_PER_BOX * max(len(boxes), 100)
    for number in sorted(inside.keys() - kept, key=lambda number: (length(number), number)):
        budget -= length(number)
        if budget >= 0:
            kept.add(number)
    return sorted(kept)
