"""Moves transposes down a graph, until an operator needs them or another transpose undoes them."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from partdiff.rewrites.replacement.axes import (
    JOINS,
    broadcasts,
    permuted,
    transposes,
    turned,
    turned_constant,
)
from partdiff.rewrites.replacement.tensors import ModelTensor, NewCall


class TransposeWalk:
    """Visits tensors in order. Each is held as another tensor and a transpose that is put off.

    What is held has `axes` and `transposed(axes)`. A subclass says how an operator is rebuilt.
    """

    def __init__(self) -> None:
        self.held: Dict[Any, Any] = {}

    def walk(self, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            data = [self.operand(each) for each in tensor.operands if not each.constant]
            if axes := transposes(tensor):
                self.hold(tensor, data[0].transposed(axes))
            else:
                self.hold(tensor, self.rebuilt(tensor, data))

    def operand(self, tensor: Any) -> Any:
        return self.held[tensor]

    def hold(self, tensor: Any, result: Any) -> None:
        self.held[tensor] = result

    def rebuilt(self, tensor: Any, data: List[Any]) -> Any:
        """What to hold for an operator that is no transpose, given that for its operands."""
        raise NotImplementedError


class Deferred(NamedTuple):
    """Stands for `source`, transposed by `axes` if there are any."""

    source: Any
    axes: List[int]

    def transposed(self, axes: Sequence[int]) -> Deferred:
        return Deferred(self.source, permuted(self.axes, axes) if self.axes else list(axes))


class TransposeSinker(TransposeWalk):
    """Collects in `changes` what to put in the place of a model's tensors."""

    def __init__(self, transpose: str) -> None:
        super().__init__()
        self.transpose = transpose
        self.changes: Dict[ModelTensor, Any] = {}

    def operand(self, tensor: ModelTensor) -> Deferred:
        return self.held.get(tensor) or Deferred(tensor, [])

    def hold(self, tensor: ModelTensor, result: Optional[Deferred]) -> None:
        if result and result.axes == sorted(result.axes):
            self.changes[tensor] = result.source
        elif result:
            self.held[tensor] = result
            attrs = {"axes": result.axes}
            self.changes[tensor] = NewCall(self.transpose, [result.source], attrs, tensor)

    def rebuilt(self, tensor: ModelTensor, data: List[Deferred]) -> Optional[Deferred]:
        """None if it stays: its operands are not transposed alike, or it cannot follow them."""
        axes = data[0].axes
        if axes == sorted(axes) or any(each.axes != axes for each in data):
            return None
        if tensor.op == "nn.batch_norm" and tensor.index:
            return None
        operands: List[Any] = []
        for each in tensor.operands:
            if not each.constant:
                operands.append(self.held[each].source)
            elif each.array is None or each.ndim > len(axes):
                return None
            elif broadcasts(tensor.op) and each.ndim:
                operands.append(turned_constant(each.array, axes))
            else:
                operands.append(each)
        if not (moved := turned(tensor, axes)):
            return None
        attrs, result_axes = moved
        call = NewCall(
            tensor.op, [tuple(operands)] if tensor.op in JOINS else operands, attrs, tensor
        )
        if tensor.op in ("split", "nn.batch_norm"):
            call = call[tensor.index]
        return Deferred(call, result_axes)


def sunk_transposes(tensors: Sequence[ModelTensor], transpose: str) -> Dict[ModelTensor, Any]:
    """What to put in the place of each tensor. `transpose` is the engine's operator for one."""
    sinker = TransposeSinker(transpose)
    calls = [each for each in tensors if each.op and None not in each.operands]
    sinker.walk([call for call in calls if not all(each.constant for each in call.operands)])
    return sinker.changes


def count_transposes(tensors: Sequence[ModelTensor]) -> int:
    return sum(bool(transposes(each)) for each in tensors)
