"""A model's tensors and new operators, in a form that is the same for every engine."""

from __future__ import annotations

import functools
import inspect
from typing import Any, List, Mapping, Sequence


class ModelTensor:
    """Output `index` of an operator, or an input or a constant. Each engine has a subclass."""

    key: Any
    shape: List[Any]
    dtype: str
    constant: bool
    op, index = "", 0
    operands: List[Any]
    attrs: Any
    array: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)


class NewCall:
    """An operator that is yet to be made, in the place of the tensor `source`.

    Its operands are such calls, tensors of the model, arrays, or tuples of these.
    """

    def __init__(self, op: str, operands: Sequence[Any], attrs: Any, source: Any) -> None:
        self.op, self.operands, self.attrs, self.source = op, operands, attrs, source

    def __getitem__(self, index: int) -> NewCall:
        """One of its several results."""
        return NewCall("", [self], index, self.source)


def call_operator(package: Any, op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    """Call the operator's Python function. The operands fill the parameters that are not named."""
    function = functools.reduce(getattr, op.split("."), package)
    taken = inspect.signature(function).parameters
    named = {name: attrs[name] for name in taken if name in attrs}
    free = [name for name in taken if name not in named]
    return function(**named, **dict(zip(free, operands)))


def content(found: Any) -> Any:
    """The array of a constant tensor, None for another tensor, and anything else as it is."""
    if isinstance(found, ModelTensor):
        return found.array if found.constant else None
    return found
