"""A kernel takes the node and its operands. Its result is cast to the node's type afterwards."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Tuple

from partdiff.worker.numerics.arrays import Array

Function = Callable[..., Any]
KERNELS: Dict[str, Tuple[Function, List[str]]] = {}


def kernel(names: str, attributes: str = "") -> Callable[[Function], Function]:
    """A call that has any other attribute is left to TVM."""

    def register(function: Function) -> Function:
        KERNELS.update(dict.fromkeys(names.split(), (function, attributes.split())))
        return function

    return register


def require(condition: Any) -> None:
    """Leave the call to TVM unless this holds."""
    if not condition:
        raise NotImplementedError


def along(vector: Array, axis: int, rank: int) -> Any:
    """A scalar, or one value for each index of an axis, shaped to broadcast."""
    if vector.size == 1:
        return vector.reshape(())
    return vector.reshape([-1 if each == axis % rank else 1 for each in range(rank)])
