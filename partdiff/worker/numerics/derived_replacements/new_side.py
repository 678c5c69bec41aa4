"""Rewrites the better side's operators for the layout in which the worse side holds the data."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from partdiff.rewrites.replacement.axes import JOINS, broadcasts, inverse, permuted, turned
from partdiff.rewrites.replacement.layouts import relaid
from partdiff.rewrites.replacement.on_graph import SnapshotTensor
from partdiff.rewrites.replacement.transposes import TransposeWalk
from partdiff.rewrites.replacement.writing import FragmentTree, NotWritableError, call, written
from partdiff.snapshot import ops
from partdiff.worker.numerics.derived_replacements.constants import ConstantMapper
from partdiff.worker.numerics.derived_replacements.terms import Term, TermWriter


class MovedOperator(NamedTuple):
    """An operator as it works on transposed data."""

    attrs: Dict[str, Any]
    result_axes: Sequence[int]
    constant_axes: Dict[int, Sequence[int]]
    """How to transpose its constants, by their position."""


class NewSideText(TransposeWalk):
    """Holds a `Term` for each tensor of the better side's fragment."""

    def __init__(self, part: FragmentTree, constants: ConstantMapper, terms: TermWriter) -> None:
        super().__init__()
        self.part, self.constants, self.terms = part, constants, terms

    def build(self) -> Term:
        """The fragment's result, once its inputs are held."""
        self.walk(self.part.calls)
        if self.part.root not in self.held:
            raise NotWritableError
        return self.held[self.part.root]

    def hold(self, tensor: SnapshotTensor, term: Term) -> None:
        is_shared = self.part.reads[tensor] > 1 and "(" in term.text
        self.held[tensor] = self.terms.named(term) if is_shared else term

    def rebuilt(self, tensor: SnapshotTensor, data: List[Term]) -> Term:
        if "computes" in tensor.attrs or tensor.op in ("call_tir", "control_flow"):
            raise NotWritableError
        rank = tensor.ndim if broadcasts(tensor.op) else tensor.operands[0].ndim
        axes = next((each.axes for each in data if len(each.axes) == rank), ())
        is_transposed = list(axes) != sorted(axes)
        only_reshapes = ops.family_of(tensor.op) == "reshape" and len(data) == 1
        if only_reshapes and (is_transposed or data[0].reshapes):
            return self.terms.reshaped(data[0], tensor.shape)

        moved = self._moved(tensor, axes) if is_transposed else None
        if moved is None:
            axes, moved = (), MovedOperator(tensor.attrs, (), {})
        operands = self._operands(tensor, axes, moved)
        attrs = {name: each for name, each in moved.attrs.items() if each != ""}
        text = self.part.output(tensor, call(tensor.op, operands, attrs))
        shape = tensor.shape
        if moved.result_axes:
            shape = permuted(shape, inverse(moved.result_axes))
        reshapes = self.terms.settled(data[0]) if only_reshapes else None
        return Term(text, shape, moved.result_axes, reshapes)

    def _operands(
        self, tensor: SnapshotTensor, axes: Sequence[int], moved: MovedOperator
    ) -> List[str]:
        as_numbers = tensor.op in self.terms.style.take_numbers
        operands = []
        for position, each in enumerate(tensor.operands):
            if each.constant:
                order = moved.constant_axes.get(position, ())
                operands.append(self.constants.written(each, order, as_numbers))
            else:
                operands.append(self._data(self.held[each], axes))
        if axes and self._slices_by_operands(tensor):
            sliced_axes = self.constants.theirs(tensor.operands[1]).tolist()
            operands[1] = written(permuted(axes, sliced_axes))
        if ops.bare(tensor.op) in (*JOINS, "stack", "einsum"):
            comma = "," if len(operands) == 1 else ""
            return [f"({', '.join(operands)}{comma})"]
        return operands

    def _data(self, term: Term, axes: Sequence[int]) -> str:
        if len(term.shape) < len(axes):  # it is broadcast
            term = self.terms.reshaped(term, [1] * (len(axes) - len(term.shape)) + term.seen)
        return self.terms.settled(term, axes).text

    def _moved(self, tensor: SnapshotTensor, axes: Sequence[int]) -> Optional[MovedOperator]:
        """None if the operator cannot work on data whose axis `axes[i]` is its own axis i."""
        if self._slices_by_operands(tensor):
            return MovedOperator(tensor.attrs, axes, {})
        if found := turned(tensor, axes):
            attrs, result_axes = found
            positions = range(len(tensor.operands)) if broadcasts(tensor.op) else ()
            return MovedOperator(attrs, result_axes, dict.fromkeys(positions, inverse(axes)))
        if found := relaid(tensor, axes):
            attrs, kernel_axes = found
            return MovedOperator(attrs, axes, {1: kernel_axes})
        return None

    def _slices_by_operands(self, tensor: SnapshotTensor) -> bool:
        return tensor.op == "strided_slice" and tensor.op in self.terms.style.take_numbers
