"""How much processor time one side's trials have left."""

from __future__ import annotations

import math
from dataclasses import dataclass

from partdiff.runner.session import Session

_AT_ONCE = 1e-6
"""As a limit in seconds. One of 0 would mean that there is none."""


class OutOfTimeError(Exception):
    """The budget is spent, so a trial that has not been run yet will not be."""


@dataclass
class Budget:
    """Processor time, so that a busy machine gets as far as an idle one."""

    session: Session
    seconds: float
    spent_before: float = 0.0
    applies: bool = True

    @property
    def left(self) -> float:
        return self.seconds - (self.session.cpu_seconds - self.spent_before)

    @property
    def limit(self) -> float:
        """For a trial that starts now."""
        return max(self.left, _AT_ONCE) if self.applies else 0

    @property
    def is_spent(self) -> bool:
        return self.applies and self.left <= 0

    def use_up(self) -> None:
        """A trial that was stopped may be charged a moment less than it was given."""
        self.spent_before = -math.inf
