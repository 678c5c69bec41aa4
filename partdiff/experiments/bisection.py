"""Finds few nodes of which something still holds. Small trials come first, as they are cheap."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple


class BudgetSpentError(Exception):
    """Raised by a test that there was no time for."""


class Smallest(NamedTuple):
    nodes: Sequence[int] | None
    """None if it held of nothing that was tried."""
    finished: bool
    """Then no single one of `nodes` can go."""


def smallest(count: int, test: Callable[[Sequence[int]], bool]) -> Smallest:
    """Nodes are numbered from 0, producers first."""
    best: tuple[int, ...] | None = None

    @functools.cache
    def holds(nodes: tuple[int, ...]) -> bool:
        nonlocal best
        held = test(nodes)
        if held and (best is None or len(nodes) < len(best)):
            best = nodes
        return held

    with contextlib.suppress(BudgetSpentError):
        end = 0 if holds(()) else _least(count, lambda size: holds(tuple(range(size))))
        if end:
            _least(end, lambda size: holds(tuple(range(end - size, end))))
            chunk = max(len(best or ()) // 2, 1)
            while chunk:
                nodes = best or ()
                rests = (nodes[:at] + nodes[at + chunk :] for at in range(0, len(nodes), chunk))
                if not any(map(holds, rests)):
                    chunk //= 2
        return Smallest(best, True)
    return Smallest(best, False)


def _least(most: int, holds: Callable[[int], bool]) -> int | None:
    """The least size above 0 at which it holds, if it holds of all greater ones too."""
    low, high = 0, min(2, most)
    while not holds(high):
        if high == most:
            return None
        low, high = high, min(4 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
