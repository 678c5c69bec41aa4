"""Spells out a Relay dataflow pattern as its plain variants."""

from __future__ import annotations

import itertools
from typing import Any, Dict, List

import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp

from partdiff.worker.checks.shapes import ANY, CONSTANT, MOST_VARIANTS, Shape
from partdiff.worker.engines.relay.values import address, items

_CONSTRAINTS = (dfp.AttrPattern, dfp.TypePattern, dfp.DataTypePattern, dfp.ShapePattern)


class RelayPatternShapes:
    def __init__(self) -> None:
        self.open_ended = False
        """Whether some pattern accepts operators that it does not name."""
        self._known: Dict[int, List[Shape]] = {}

    def of(self, pattern: Any) -> List[Shape]:
        if address(pattern) not in self._known:
            self._known[address(pattern)] = list(dict.fromkeys(self._spell(pattern)))
        return self._known[address(pattern)]

    def _spell(self, pattern: Any) -> List[Shape]:
        if isinstance(pattern, dfp.CallPattern):
            return self._call(pattern)
        if isinstance(pattern, dfp.AltPattern):
            return self.of(pattern.left) + self.of(pattern.right)
        if isinstance(pattern, _CONSTRAINTS):
            return self.of(pattern.pattern)
        if isinstance(pattern, dfp.TupleGetItemPattern):
            return self.of(pattern.tuple)
        if isinstance(pattern, dfp.ConstantPattern):
            return [Shape(CONSTANT)]
        if isinstance(pattern, dfp.ExprPattern):
            expr = pattern.expr
            if isinstance(expr, tvm.ir.Op):
                return [Shape(str(expr.name))]
            return [Shape(CONSTANT if isinstance(expr, relay.Constant) else ANY)]
        if isinstance(pattern, dfp.TuplePattern):
            fields = pattern.fields
            self.open_ended |= any(s.op != ANY for f in fields or () for s in self.of(f))
        elif not isinstance(pattern, (dfp.WildcardPattern, dfp.VarPattern)):
            self.open_ended = True
        return [Shape(ANY)]

    def _call(self, pattern: Any) -> List[Shape]:
        names = [shape.op for shape in self.of(pattern.op)]
        self.open_ended |= ANY in names
        if pattern.args is None:
            return [Shape(name) for name in names]
        choices = [self.of(argument) for argument in items(pattern.args)]
        combinations = list(itertools.islice(itertools.product(*choices), MOST_VARIANTS + 1))
        self.open_ended |= len(combinations) > MOST_VARIANTS
        # A Graph opens tuples, so the operand count of an operator that takes one is not fixed.
        return [
            Shape(name, None if name in (ANY, "concatenate", "stack") else operands)
            for name in names
            for operands in combinations
        ]
