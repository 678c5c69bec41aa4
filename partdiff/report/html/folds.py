"""Finds the stretches of a drawing that have nothing to tell."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass

from partdiff.analysis.wording.english import count
from partdiff.report.html.diagram import BOX_HEIGHT, Box, Diagram, region_title
from partdiff.report.html.dot import Positions

_CONTEXT_ROWS = 2
_FEWEST_ROWS = 8
_SHORT_GRAPH_ROWS = 30


@dataclass
class Fold:
    """A band across the whole drawing, which the page squeezes into a bar."""

    top: int
    bottom: int
    boxes: list[int]
    text: str


def find_folds(
    diagram: Diagram, positions: Positions, notable: set[int], *, compared: bool
) -> list[Fold]:
    rows: dict[int, list[int]] = {}
    for number, (_, y) in sorted(positions.centres.items()):
        rows.setdefault(y, []).append(number)
    heights = sorted(rows)
    if len(heights) <= _SHORT_GRAPH_ROWS:
        return []
    anchors = [i for i, y in enumerate(heights) if notable.intersection(rows[y])]
    shown = {
        row
        for anchor in (0, len(heights) - 1, *anchors)
        for row in range(anchor - _CONTEXT_ROWS, anchor + _CONTEXT_ROWS + 1)
    }
    folds = []
    for is_shown, group in itertools.groupby(range(len(heights)), shown.__contains__):
        run = [heights[row] for row in group]
        if not is_shown and len(run) >= _FEWEST_ROWS:
            hidden = [number for y in run for number in rows[y]]
            text = _describe([diagram.boxes[number] for number in hidden], compared)
            folds.append(Fold(run[0] - BOX_HEIGHT // 2, run[-1] + BOX_HEIGHT // 2, hidden, text))
    return folds


def _describe(boxes: list[Box], compared: bool) -> str:
    places = Counter(box.place for box in boxes)
    regions = sorted({box.region for box in boxes if box.region is not None})
    where = []
    if regions:
        names = count(len(regions), "region") if regions[1:] else region_title(regions[0])
        where.append((places["region"], f"in {names}"))
    if places["host"]:
        where.append((places["host"], "on the host"))
    operators = count(len(boxes) - places["input"] - places["output"], "operator")
    if where[1:]:
        told = f"{operators}: {', '.join(f'{number} {place}' for number, place in where)}"
    else:
        told = " ".join([operators, *(place for _, place in where)])
    return f"{told} · no difference in placement" if compared else told
