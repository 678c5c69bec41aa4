"""How much a dump may hold. Each limit is far above real models."""

from __future__ import annotations

import math
from collections.abc import Sequence

MOST_BYTES = 32 << 20
MOST_GAPS = 500
MOST_NODES = 100_000
MOST_NESTING = 100
MOST_RANK = 32
MOST_STEPS = 2_000_000


class DumpError(Exception):
    """What is wrong with a dump, as a clause. `read_dump` adds the file and the next step."""

    advice = ""


class LimitError(DumpError):
    advice = "Pass the model itself, or a dump of the part in question."


def check_size(fits: bool) -> None:
    if not fits:
        raise LimitError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB")


def check_nodes(count: int) -> None:
    if count > MOST_NODES:
        raise LimitError(f"it has more than the limit of {MOST_NODES:,} nodes")


def is_possible(shape: Sequence[int | None]) -> bool:
    """Whether a tensor of this shape could exist."""
    return (
        len(shape) <= MOST_RANK
        and all(size is None or (type(size) is int and size >= 0) for size in shape)
        and math.prod(size or 1 for size in shape) < 1 << 63
    )


class Budget:
    """Bounds the work of opening functions and tuples, which a short text can make exponential."""

    def __init__(self) -> None:
        self._left = MOST_STEPS

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError(
                f"opening its functions and tuples takes over the limit of {MOST_STEPS:,} steps"
            )
