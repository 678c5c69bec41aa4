"""Builds the operators that take the place of one operator of the model."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional, Sequence

from partdiff.engines.relay.rewrites.values import RelayTensor, values_of
from partdiff.snapshot.parts import PART_MARK

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


class Rebuild:
    """One pass over a module. Tensors are replaced in the order in which they are computed."""

    def __init__(self, mod: tvm.IRModule) -> None:
        self.mod, self.values = mod, values_of(mod)
        self._mutator = relay.ExprMutator()
        self._names = {name_of(value) for value in self.values}

    def now(self, value: RelayTensor) -> Expr:
        """The tensor, with the replacements that have been made so far."""
        return self._mutator.visit(value.key)

    def parts_of(self, value: RelayTensor) -> Parts:
        """They share a name, by which partdiff counts them as the one operator that they were."""
        name = name_of(value)
        if PART_MARK not in name:
            numbered = (f"{name}{PART_MARK}{number}" for number in itertools.count())
            name = next(each for each in numbered if each not in self._names)
            self._names.add(name)
        return Parts(tvm.ir.Span(tvm.ir.SourceName(name), 0, 0, 0, 0), value.dtype)

    def finish(self, replacement: Callable[[RelayTensor], Optional[Expr]]) -> tvm.IRModule:
        """The module in which each tensor is replaced, unless the function returns None."""
        for value in self.values:
            new = replacement(value)
            if new is not None:
                self._mutator.memo_map[value.key] = new
            self.now(value)  # in order, so the recursion stays shallow
        main = self.mod["main"]
        body = self._mutator.visit(main.body)
        result = tvm.IRModule(dict(self.mod.functions), self.mod.type_definitions)
        result["main"] = relay.Function(main.params, body, attrs=main.attrs)
        return relay.transform.InferType()(result)


def replaced(
    mod: tvm.IRModule,
    operators: Sequence[str],
    replacement: Callable[[RelayTensor, Expr, Parts], Optional[Expr]],
) -> tvm.IRModule:
    """Offers each of these operators to the function, with its data and a maker of parts."""
    rebuild = Rebuild(mod)

    def offer(value: RelayTensor) -> Optional[Expr]:
        if value.op not in operators or not is_fixed(value):
            return None
        return replacement(value, rebuild.now(value.operands[0]), rebuild.parts_of(value))

    return rebuild.finish(offer)


def name_of(value: RelayTensor) -> str:
    span = getattr(value.call, "span", None)
    spans = getattr(span, "spans", [span])
    names = [str(each.source_name.name) for each in spans if each and each.source_name]
    return max(names, key=lambda name: PART_MARK in name, default="")


def is_fixed(value: RelayTensor) -> bool:
    """Whether an operator works on floats that are computed at run time, and of known sizes."""
    data = value.operands[0] if value.operands else None
    if data is None or data.constant or data.dtype != value.dtype:
        return False
    return "float" in value.dtype and all([*data.shape, *value.shape])


def weights_of(value: Optional[RelayTensor]) -> Any:
    """The array of a constant, or None. Quantised weights give None, since they must stay so."""

    def is_plain(each: RelayTensor) -> bool:
        return not each.op.startswith("qnn.") and all(map(is_plain, each.operands))

    return value.array if value and value.constant and is_plain(value) else None


def padding_of(value: RelayTensor) -> List[List[int]]:
    """Of a 2-D window: [[top, bottom], [left, right]]."""
    top, left, bottom, right = (value.attrs["padding"] * 4)[:4]
    return [[top, bottom], [left, right]]


class Parts:
    """Makes operators under one name."""

    def __init__(self, span: Any, dtype: str) -> None:
        self.span, self.dtype = span, dtype

    def named(self, call: Expr) -> Expr:
        return relay.Call(call.op, call.args, call.attrs, None, self.span)

    def constant(self, array: Any) -> Expr:
        return relay.const(np.ascontiguousarray(array, self.dtype), self.dtype)

    def total(self, terms: List[Expr]) -> Expr:
        return functools.reduce(lambda a, b: self.named(relay.add(a, b)), terms)

    def joined(self, tensors: List[Expr], axis: int) -> Expr:
        return self.named(relay.concatenate(tensors, axis)) if len(tensors) > 1 else tensors[0]

    def reshaped(self, data: Expr, shape: Sequence[int]) -> Expr:
        return self.named(relay.reshape(data, shape))

    def padded(self, data: Expr, rank: int, widths: Dict[int, Any], value: float = 0) -> Expr:
        """`widths` has what comes before and after, for some of the axes."""
        pairs = [list(widths.get(axis, (0, 0))) for axis in range(rank)]
        filler = relay.const(value, self.dtype)
        return self.named(relay.nn.pad(data, pairs, filler)) if np.any(pairs) else data

    def cropped(
        self, data: Expr, shape: Sequence[int], spans: Dict[int, range], way: str = "slice"
    ) -> Expr:
        """Keeps a range on some of the axes, with one "slice" or with a "split" for each axis."""
        spans = {axis: span for axis, span in spans.items() if span != range(shape[axis])}
        if way == "slice" and spans:
            # All axes are given, since some backends' checks take the first entry for the batch.
            every = [spans.get(axis, range(size)) for axis, size in enumerate(shape)]
            begin, end, steps = zip(*((each.start, each.stop, each.step) for each in every))
            return self.named(relay.strided_slice(data, begin, end, steps))
        for axis, span in spans.items():
            edges = sorted({0, span.start, span.stop, shape[axis]})
            data = self.sections(data, shape, axis, edges, way)[edges.index(span.start)]
        return data

    def sections(
        self, data: Expr, shape: Sequence[int], axis: int, edges: List[int], way: str
    ) -> List[Expr]:
        """What lies between each two neighbouring edges."""
        if way == "slice" or len(edges) == 2:
            return [self.cropped(data, shape, {axis: range(*e)}) for e in zip(edges, edges[1:])]
        whole = self.named(relay.split(data, edges[1:-1], axis).tuple_value)
        return [relay.TupleGetItem(whole, index) for index in range(len(edges) - 1)]
