"""Fits a terminal report into a number of lines, by giving its weightiest parts the most room."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console

from partdiff.report.console import to_text

Drawing = Callable[[Console], None]


@dataclass
class ReportPart:
    """Something that a report may show at several lengths, or leave out."""

    noun: str
    """What it counts as where it is left out, such as "note"."""
    forms: Sequence[tuple[float, Drawing]]
    """From the shortest to the whole, each with its turn. Lower turns get their room first."""
    chosen: int | None = None
    """The position in `forms` of the one to draw."""

    @property
    def is_whole(self) -> bool:
        return self.chosen == len(self.forms) - 1

    def draw(self, console: Console) -> None:
        if self.chosen is not None:
            self.forms[self.chosen][1](console)


def fit(parts: Sequence[ReportPart], lines: int, width: int) -> None:
    """Choose a form for each part, so that together they take at most this many lines.

    Once a part is left out, so are the later ones of its turn: they rank below it.
    """
    offers = [
        (turn, n, at) for n, part in enumerate(parts) for at, (turn, _) in enumerate(part.forms)
    ]
    taken = [0] * len(parts)
    closed_turns = set()
    for turn, number, at in sorted(offers):
        part = parts[number]
        if part.chosen is None and turn in closed_turns:
            continue
        needed = height(part.forms[at][1], width)
        if sum(taken) - taken[number] + needed <= lines:
            part.chosen, taken[number] = at, needed
        elif part.chosen is None:
            closed_turns.add(turn)


def height(drawing: Drawing, width: int) -> int:
    """The rows that it takes on a screen, which breaks a line that is too long."""
    lines = to_text(drawing, width).splitlines()
    return sum(max(1, math.ceil(cell_len(line) / width)) for line in lines)
