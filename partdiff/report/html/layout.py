"""Gives every box and arrow of a diagram a position."""

from __future__ import annotations

import itertools

from partdiff.report.html import dot
from partdiff.report.html.chunks import cut
from partdiff.report.html.diagram import BOX_HEIGHT, Diagram, small_width
from partdiff.report.html.dot import Chunk, Point, Positions

_MARGIN = 16
_GAP = 48
_DETOUR = 150


def lay_out(diagram: Diagram) -> tuple[Positions, bool]:
    """The positions, and whether Graphviz placed every box."""
    chunks = cut(diagram)
    parts = dot.position(diagram, chunks) if chunks else []
    complete = len(parts) == len(chunks)
    parts += [_column(diagram, chunk) for chunk in chunks[len(parts) :]]
    whole = _stack(parts)
    for number in range(len(diagram.arrows)):
        if number not in whole.curves:
            _route(diagram, number, whole)
    return whole, complete


def _stack(parts: list[Positions]) -> Positions:
    """One under another, centred."""
    widest = max((part.width for part in parts), default=0)
    whole = Positions()
    top = _MARGIN
    for part in parts:
        _paste(whole, part, _MARGIN + (widest - part.width) // 2, top)
        top += part.height + _GAP
    return whole


def _paste(whole: Positions, part: Positions, left: int, top: int) -> None:
    def moved(point: Point) -> Point:
        return point[0] + left, point[1] + top

    whole.width = max(whole.width, left + part.width + _MARGIN)
    whole.height = top + part.height + _MARGIN
    whole.centres |= {number: moved(point) for number, point in part.centres.items()}
    whole.captions |= {number: moved(point) for number, point in part.captions.items()}
    whole.curves |= {number: list(map(moved, curve)) for number, curve in part.curves.items()}
    whole.frames += [(region, moved(first), moved(last)) for region, first, last in part.frames]


def _column(diagram: Diagram, chunk: Chunk) -> Positions:
    """What stands in for Graphviz when it fails."""
    width = max(diagram.boxes[number].width for number in chunk.boxes) + _MARGIN
    pitch, reach = BOX_HEIGHT + _GAP, BOX_HEIGHT // 2
    found = Positions(width, len(chunk.boxes) * pitch - _GAP)
    found.centres = {n: (width // 2, row * pitch + reach) for row, n in enumerate(chunk.boxes)}
    for region, run in itertools.groupby(chunk.boxes, lambda n: diagram.boxes[n].region):
        rows = [found.centres[number][1] for number in run]
        if region is not None:
            found.frames.append((region, (0, rows[0] - reach - 20), (width, rows[-1] + reach + 6)))
    return found


def _route(diagram: Diagram, number: int, whole: Positions) -> None:
    """An arrow that Graphviz did not see: straight to the next row, and otherwise in an arc."""
    arrow = diagram.arrows[number]
    (x0, y0), (x1, y1) = whole.centres[arrow.tail], whole.centres[arrow.head]
    y0, y1 = y0 + BOX_HEIGHT // 2, y1 - BOX_HEIGHT // 2
    swing = 0 if 0 < y1 - y0 <= 2 * _GAP else _DETOUR
    bend = _GAP // 2
    whole.curves[number] = [(x0, y0), (x0 + swing, y0 + bend), (x1 + swing, y1 - bend), (x1, y1)]
    whole.width = max(whole.width, max(x0, x1) + swing)
    if arrow.caption:
        width = small_width(*arrow.caption) + 12
        whole.captions[number] = x1 + swing // 3 + width // 2, y1 - bend
        whole.width = max(whole.width, x1 + swing // 3 + width)
