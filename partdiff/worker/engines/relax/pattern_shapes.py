"""Spells out a Relax dataflow pattern as its plain variants."""

from __future__ import annotations

import itertools
from typing import Any, List

import tvm
from tvm.relax.dpl import pattern as dpl

from partdiff.worker.checks.shapes import ANY, CONSTANT, MOST_VARIANTS, Shape

_CONSTRAINTS = (dpl.AttrPattern, dpl.TypePattern, dpl.DataTypePattern, dpl.ShapePattern)
# A Graph opens tuples, so the operand count of an operator that takes one is not fixed.
_TAKE_TUPLES = ("relax.concat", "relax.stack", "relax.einsum", "relax.call_tir")


class RelaxPatternShapes:
    def __init__(self) -> None:
        self.open_ended = False
        """Whether some pattern accepts operators that it does not name."""

    def of_root(self, pattern: Any) -> List[Shape]:
        """FuseOpsByPattern tries calls only, so a pattern that ends in a tuple's item is idle."""
        if isinstance(pattern, dpl.TupleGetItemPattern):
            return []
        shapes = list(dict.fromkeys(self._spell(pattern)))
        self.open_ended |= any(shape.op == ANY for shape in shapes)
        return shapes

    def _spell(self, pattern: Any) -> List[Shape]:
        if isinstance(pattern, dpl.CallPattern):
            return self._call(pattern)
        if isinstance(pattern, dpl.OrPattern):
            return self._spell(pattern.left) + self._spell(pattern.right)
        if isinstance(pattern, dpl.AndPattern):
            left = self._spell(pattern.left)
            return self._spell(pattern.right) if left == [Shape(ANY)] else left
        if isinstance(pattern, _CONSTRAINTS):
            return self._spell(pattern.pattern)
        if isinstance(pattern, dpl.TupleGetItemPattern):
            return self._spell(pattern.tuple)
        if isinstance(pattern, dpl.ConstantPattern):
            return [Shape(CONSTANT)]
        if isinstance(pattern, dpl.ExprPattern) and isinstance(pattern.expr, tvm.ir.Op):
            return [Shape(str(pattern.expr.name))]
        if isinstance(pattern, (dpl.TuplePattern, dpl.UnorderedTuplePattern)):
            self._note_hidden(pattern.fields)
        return [Shape(ANY)]

    def _call(self, pattern: Any) -> List[Shape]:
        names = [shape.op for shape in self._spell(pattern.op)]
        self.open_ended |= ANY in names
        if any(name in (ANY, *_TAKE_TUPLES) for name in names):
            self._note_hidden(pattern.args)
            return [Shape(name) for name in names]
        choices = [self._spell(argument) for argument in pattern.args]
        combinations = list(itertools.islice(itertools.product(*choices), MOST_VARIANTS + 1))
        self.open_ended |= len(combinations) > MOST_VARIANTS
        return [Shape(name, operands) for name in names for operands in combinations]

    def _note_hidden(self, patterns: Any) -> None:
        shapes = [shape for pattern in patterns for shape in self._spell(pattern)]
        self.open_ended |= any(shape.op not in (ANY, CONSTANT) for shape in shapes)
