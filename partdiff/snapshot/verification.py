"""What `verify` found. Operators go by their names in the user's files."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import List, Optional


@dataclass
class Place:
    """Corresponding operators. A side that has none there names the one before."""

    left: List[str]
    right: List[str]
    error: Optional[float] = None
    """The largest difference, over the largest magnitude."""
    reason: str = ""
    left_ops: List[str] = field(default_factory=list)
    right_ops: List[str] = field(default_factory=list)
    input: str = ""
    """The input that shows a difference, as a clause such as "`x` is 128"."""


@dataclass
class Verification:
    same_outputs: Optional[bool] = None
    """None if partdiff cannot tell."""
    differences: List[Place] = field(default_factory=list)
    untested: List[Place] = field(default_factory=list)
    layers: List[Place] = field(default_factory=list)
    """The error along the network, in a run from end to end."""
    outputs: List[Place] = field(default_factory=list)
    notes: List[str] = field(default_factory=list)
    left: str = ""
    right: str = ""
    runtime: bool = False
    """The left side is TVM's import, and the right side the format's own runtime."""
    quantised: bool = False
    """Only one side is."""
    real_input: bool = False
    """`layers` and `outputs` were measured on the user's data."""
    basis: str = ""
    """What the verdict rests on, in a few words."""

    @property
    def first_difference(self) -> Optional[Place]:
        return next(iter(self.differences), None)

    @property
    def exit_code(self) -> int:
        return {True: 0, False: 1, None: 2}[self.same_outputs]
