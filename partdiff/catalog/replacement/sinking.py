"""Moves transposes down a model, in either engine."""

from __future__ import annotations

from typing import Any

from partdiff.catalog.replacement.axes import (
    JOINS,
    broadcasts,
    permuted,
    transposes,
    turned,
    turned_constant,
)
from partdiff.catalog.replacement.building import Made


def sunk_transposes(values: Any, transpose: str) -> Any:
    """What to put in place of each value, so that every transpose is put off
    until an operator needs it or another transpose undoes it."""
    pending: Any = {}
    changes = {}
    for value in values:
        if value.constant or not value.op or None in value.operands:
            continue
        data = [each for each in value.operands if not each.constant]
        if axes := transposes(value):
            source, before = pending.get(data[0], (data[0], range(len(axes))))
            axes = permuted(before, axes)
        else:
            orders = [pending.get(each, (0, None))[1] for each in data]
            if not orders or None in orders or orders[1:] != orders[:-1]:
                continue
            if not (moved := turned_call(value, orders[0], pending)):
                continue
            source, axes = moved
        changes[value] = source
        if axes != sorted(axes):
            pending[value] = source, axes
            changes[value] = Made(transpose, [source], {"axes": axes}, value)
    return changes


def turned_call(value: Any, axes: Any, pending: Any) -> Any:
    moved, wide = turned(value, axes), broadcasts(value.op)
    constants = [each for each in value.operands if each.constant]
    if not moved or any(c.array is None or c.ndim > len(axes) for c in constants):
        return None
    operands: Any = [
        pending[each][0]
        if each in pending
        else (turned_constant(each.array, axes) if wide and each.ndim else each)
        for each in value.operands
    ]
    operands = [tuple(operands)] if value.op in JOINS else operands
    made = Made(value.op, operands, moved[0], value)
    several = value.op in ("split", "nn.batch_norm")
    if several and value.op != "split" and value.index:
        return None
    return made[value.index] if several else made, moved[1]


def count_transposes(values: Any) -> int:
    return sum(bool(transposes(each)) for each in values)
