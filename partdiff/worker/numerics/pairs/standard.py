"""What "equal" has to mean: for a diagnosis, for a fix, and for two files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import (
    Tuple,
)


@dataclass(frozen=True)
class Standard:
    """What "equal" has to mean for the one who asks."""

    exact: bool = False
    """Every weight counts. Otherwise the models may have been trained apart."""
    half: bool = False
    """float16 may stand for float32."""
    overflow: Tuple[bool, bool] = (True, True)
    """For each side, whether its result does not count where its exponential overflowed."""


SPELLINGS = Standard()
"""For telling a respelled operator from another computation."""
REWRITES = Standard(exact=True, overflow=(True, False))
"""For a change to a model, which may cure an overflow and must not cause one."""
FILES = Standard(exact=True, half=True, overflow=(False, False))
