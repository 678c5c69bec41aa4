"""Rewrites the better side's operators for the layout in which the worse side holds the data."""

from __future__ import annotations

from typing import Any, Dict, Optional, Sequence, Tuple

from partdiff.catalog.replacement.axes import (
    JOINS,
    broadcasts,
    inverse,
    permuted,
    transposes,
    turned,
)
from partdiff.catalog.replacement.layouts import relaid
from partdiff.catalog.replacement.on_graph import GraphValue
from partdiff.catalog.replacement.writing import NotWritableError, Part, call, written
from partdiff.snapshot import ops
from partdiff.worker.transplant.constants import Constants
from partdiff.worker.transplant.terms import Term, Terms

Moved = Tuple[Dict[str, Any], Sequence[int], Dict[int, Sequence[int]]]
"""The attributes, the axes of the result, and how to transpose constants, by position."""


class New:
    def __init__(self, part: Part, constants: Constants, terms: Terms) -> None:
        self.made: Dict[GraphValue, Term] = {}
        self.part, self.constants, self.terms = part, constants, terms

    def build(self) -> Term:
        for value in self.part.calls:
            term = self._term(value)
            shared = self.part.reads[value] > 1 and "(" in term.text
            self.made[value] = self.terms.named(term) if shared else term
        if self.part.root not in self.made:
            raise NotWritableError
        return self.made[self.part.root]

    def _term(self, value: GraphValue) -> Term:
        data = [self.made[each] for each in value.operands if not each.constant]
        if "computes" in value.attrs or value.op in ("call_tir", "control_flow"):
            raise NotWritableError
        if order := transposes(value):
            return data[0].transposed(order)
        rank = value.ndim if broadcasts(value.op) else value.operands[0].ndim
        axes = next((each.axes for each in data if len(each.axes) == rank), ())
        is_turned = list(axes) != sorted(axes)
        if (
            ops.family_of(value.op) == "reshape"
            and len(data) == 1
            and (is_turned or data[0].reshapes)
        ):
            return self.terms.reshaped(data[0], value.shape)
        moved = _moved(value, axes, self.terms.relax) if is_turned else None
        axes = axes if moved else ()
        attrs, result, constants = moved or (value.attrs, (), {})
        operands = [
            self.constants.written(each, constants.get(at, ()), self.terms.relax and value.op)
            if each.constant
            else self._operand(self.made[each], axes)
            for at, each in enumerate(value.operands)
        ]
        if moved and self.terms.relax and value.op == "strided_slice":
            old = self.constants.theirs(value.operands[1]).tolist()
            operands[1] = written(permuted(axes, old))
        if ops.bare(value.op) in (*JOINS, "stack", "einsum"):
            operands = [f"({', '.join(operands)}{',' * (len(operands) == 1)})"]
        attrs = {name: each for name, each in attrs.items() if each != ""}
        text = self.part.output(value, call(value.op, operands, attrs))
        shape = permuted(value.shape, inverse(result)) if result else value.shape
        only_reshapes = ops.family_of(value.op) == "reshape" and len(data) == 1
        return Term(text, shape, result, self.terms.settled(data[0]) if only_reshapes else None)

    def _operand(self, term: Term, axes: Sequence[int]) -> str:
        if len(term.shape) < len(axes):  # it is broadcast
            term = self.terms.reshaped(term, [1] * (len(axes) - len(term.shape)) + term.seen)
        return self.terms.settled(term, axes).text


def _moved(value: GraphValue, axes: Sequence[int], relax: bool) -> Optional[Moved]:
    """None if the operator cannot work on data whose axis `axes[i]` is its own axis i."""
    if relax and value.op == "strided_slice":
        return value.attrs, axes, {}
    if found := turned(value, axes):
        constants = range(len(value.operands)) if broadcasts(value.op) else ()
        return (found[0], found[1], dict.fromkeys(constants, inverse(axes)))
    found = relaid(value, axes)
    return (found[0], axes, {1: found[1]}) if found else None
