"""What a replacement would put in place of each value of a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from partdiff.catalog.replacement.building import Made
from partdiff.catalog.replacement.matching import Side, Value

if TYPE_CHECKING:
    import numpy as np


def replacements(values: Any, old: str, new: str, when: str) -> Any:
    pattern, result, condition = Side(old), Side(new), Side(when)
    found = {v: pattern.find(v, condition) for v in values if not v.constant}
    found = {value: names for value, names in found.items() if names}
    # A kernel's name does not say all that it does, so it must fit only one.
    if len({tuple(c.kernel for c in n[""]) for n in found.values()}) > 1:
        return {}
    return {value: new_side(result, names) for value, names in found.items()}


def new_side(result: Side, names: Any) -> Any:
    kinds = [v.dtype for v in names.values() if isinstance(v, Value)]
    floats = next((kind for kind in kinds if "float" in kind), "float32")

    def operand(given: Any) -> Any:
        if isinstance(given, tuple):
            return tuple(map(operand, given))
        constant = isinstance(given, Value) and given.constant
        if constant and given.dtype == "float64":
            given = given.array  # Relax holds plain numbers as float64
        if isinstance(given, (Value, Made)):
            return given
        array = np.array(given, order="C")
        if array.dtype == "float64":
            return array.astype(floats)
        small = isinstance(given, (int, list)) and np.all(abs(array) < 2**31)
        return array.astype("int32") if small else array

    def call(op: str, operands: Any, attrs: Any) -> Made:
        alike = [each for each in names[""] if each.op == op] or names[""]
        return Made(op, list(map(operand, operands)), attrs, alike[0])

    return operand(result.build(names, call, np.asarray))
