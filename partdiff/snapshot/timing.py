"""How long a model took to run. It belongs to one command on one machine, and is never stored."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Timing:
    """Of one inference, in seconds."""

    placement: str
    """"host", "today" or "fix"."""
    runs: int
    median: float
    fastest: float
    slowest: float
    lower_quartile: float
    upper_quartile: float
