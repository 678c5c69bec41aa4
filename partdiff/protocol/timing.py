"""The task behind `--measure`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, List, Optional

from partdiff.protocol.numerics import RealInput
from partdiff.protocol.requests import Task
from partdiff.snapshot import Settings
from partdiff.snapshot.timing import Timing


@dataclass
class Timings:
    timings: List[Timing] = field(default_factory=list)
    obstacle: str = ""
    """Why there are none, as a clause."""


@dataclass
class MeasureTime(Task[Timings]):
    """Run the model on the host alone and with each of these settings, by turns."""

    is_repeatable: ClassVar[bool] = False

    today: Settings
    fix: Optional[Settings]
    inputs: List[RealInput]

    def run(self, model: Any) -> Timings:
        return model.measure_time(self)
