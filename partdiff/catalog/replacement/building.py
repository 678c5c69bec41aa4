"""Operators that are yet to be made, in either engine."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Mapping, Sequence


class Made:
    """A call that stands for `source`. Its operands are such calls, values of
    the model, arrays, or tuples of these."""

    def __init__(self, op: str, operands: Any, attrs: Any, source: Any) -> None:
        self.op, self.operands, self.attrs = op, operands, attrs
        self.source = source

    def __getitem__(self, index: int) -> Any:
        return Made("", [self], index, self.source)


def call_operator(package: Any, op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    """Call the operator's Python function. The operands fill the parameters that are not named."""
    function = functools.reduce(getattr, op.split("."), package)
    taken = inspect.signature(function).parameters
    named = {name: attrs[name] for name in taken if name in attrs}
    free = [name for name in taken if name not in named]
    return function(**named, **dict(zip(free, operands)))
