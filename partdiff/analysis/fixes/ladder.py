"""A fix as it was run: its steps, and the placement after each."""

from __future__ import annotations

from dataclasses import dataclass

from partdiff.analysis.fixes.changes import Change
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import FixStatus
from partdiff.snapshot import Numerics

_STATUS: dict[str, FixStatus] = {"equal": "confirmed", "different": "worse", "not-run": "untested"}


@dataclass(frozen=True)
class Ladder:
    steps: tuple[Change, ...]
    placements: tuple[PlacedGraph, ...]
    """Of the whole model, with each step and all before it."""
    numerics: Numerics | None
    """After the last step. None if the steps only change settings."""

    @property
    def change(self) -> Change:
        return frozenset().union(*self.steps)

    @property
    def status(self) -> FixStatus:
        return _STATUS[self.numerics.status] if self.numerics else "confirmed"
