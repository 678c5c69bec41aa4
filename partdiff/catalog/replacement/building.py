"""Operators that are yet to be made, in either engine."""

from __future__ import annotations

import functools
import inspect
from typing import Any


class Made:
    """A call that stands for `source`. Its operands are such calls, values of
    the model, arrays, or tuples of these."""

    def __init__(self, op: str, operands: Any, attrs: Any, source: Any) -> None:
        self.op, self.operands, self.attrs = op, operands, attrs
        self.source = source

    def __getitem__(self, index: int) -> Any:
        return Made("", [self], index, self.source)

    def call(self, package: Any, operands: Any) -> Any:
        """By the operator's Python function. Operands fill what is unnamed."""
        function = functools.reduce(getattr, self.op.split("."), package)
        taken = inspect.signature(function).parameters
        named = {name: self.attrs[name] for name in taken if name in self.attrs}
        free = [name for name in taken if name not in named]
        return function(**named, **dict(zip(free, operands)))
