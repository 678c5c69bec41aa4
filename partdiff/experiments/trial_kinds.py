"""What a trial can be. Each is a key too, by which its result is remembered."""

from __future__ import annotations

from dataclasses import dataclass

from partdiff.analysis.fixes.changes import Change

NOTHING: Change = frozenset()


@dataclass(frozen=True)
class Assumption:
    """The backend takes these operators, by `Node.judged_as` in the run with the steps `after`."""

    numbers: frozenset[int]
    after: tuple[Change, ...] = ()


@dataclass(frozen=True)
class NumericCheck:
    """Whether the model computes the same after these `--before` steps."""

    steps: tuple[str, ...]


@dataclass(frozen=True)
class InOrder:
    """Changes whose rewrites run one change after another, where that is not their usual order."""

    changes: tuple[Change, ...]


@dataclass(frozen=True)
class OneRepeat:
    """The pipeline as it is, on the model without the repeats of its blocks."""


Run = Change | InOrder | Assumption
Trial = Run | NumericCheck | OneRepeat
