"""What a pass did to a module, from a count of its operators before and after."""

from __future__ import annotations

from collections import Counter
from typing import Dict, Tuple

from partdiff.snapshot import PassRecord

Census = Dict[Tuple[str, str], int]
"""How many calls there are of each operator in each data layout."""


def changes(name: str, before: Census, after: Census) -> PassRecord:
    by_op: Counter[str] = Counter()
    relaid: Counter[str] = Counter()
    for (op, _), count in after.items():
        by_op[op] += count
    for (op, _), count in before.items():
        by_op[op] -= count
    for (op, layout), count in after.items():
        moved = count - before.get((op, layout), 0) - max(by_op[op], 0)
        if layout and moved > 0:
            relaid[layout] += moved
    return PassRecord(name, dict(+by_op), dict(-by_op), dict(relaid))
