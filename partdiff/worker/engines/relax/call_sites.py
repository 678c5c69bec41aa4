"""Walks a module's bindings through tuples and function calls.

TVM keeps one definition for all equal fused functions, so an operator exists once for each call
of its function, and neither spans nor variables tell those apart. Each site gets a key that says
what it computes, which fusing and merging leave unchanged.
"""

from __future__ import annotations

import itertools
import json
from typing import Any, Dict, Hashable, Iterator, List, Tuple

import tvm
from tvm import relax

from partdiff.snapshot import INPUT, Region, work
from partdiff.worker.engines.relax.values import address, attributes, plain, tensor_of, tensor_type
from partdiff.worker.pipeline.call_sites import (
    CONSTANT,
    CONTROL_FLOW,
    CallSite,
    Output,
    Placement,
    Value,
)

CALL_TIR = "relax.call_tir"


Scope = Dict[int, Value]


def leaves(value: Value) -> List[Output]:
    return [value] if isinstance(value, Output) else [o for part in value for o in leaves(part)]


class RelaxKeys:
    """Hands out keys for all walks of one run."""

    def __init__(self) -> None:
        self._keys: Dict[Hashable, int] = {}
        self._tensors: Dict[int, Tuple[Any, int]] = {}

    def of(self, *description: Hashable) -> int:
        return self._keys.setdefault(description, len(self._keys))

    def of_tensor(self, tensor: Any) -> int:
        """By content: a shared function holds the constants of its first caller only."""
        if address(tensor) not in self._tensors:
            array = tensor.numpy()
            key = self.of(CONSTANT, array.shape, str(array.dtype), hash(array.tobytes()))
            self._tensors[address(tensor)] = tensor, key
        return self._tensors[address(tensor)][1]


class RelaxWalk:
    def __init__(self, keys: RelaxKeys, module: Any) -> None:
        self.sites: List[CallSite] = []
        self.regions: List[Region] = []
        self.bound: Scope = {}
        """The value of each variable, by its address."""
        self._keys = keys
        self._module = module  # also keeps those addresses from being reused
        self._composites = itertools.count(1)
        self._entered: Dict[int, int] = {}
        """For each function that is being walked, how many sites there were at its start."""
        main = module["main"]
        inputs = [self._site(INPUT, p, [], {}, Placement(), str(p.name)) for p in main.params]
        self.outputs = leaves(self._enter(main, inputs, {}, Placement()))

    def calls(self) -> Iterator[CallSite]:
        return (site for site in self.sites if site.op not in (INPUT, CONSTANT))

    def _enter(
        self, function: Any, arguments: List[Value], outer: Scope, place: Placement
    ) -> Value:
        scope = {**outer, **dict(zip(map(address, function.params), arguments))}
        self._entered[address(function)] = len(self.sites)
        result = self._value(function.body, scope, place)
        del self._entered[address(function)]
        return result

    def _value(self, expr: Any, scope: Scope, place: Placement) -> Value:
        if address(expr) in scope:
            return scope[address(expr)]
        if isinstance(expr, relax.SeqExpr):
            for block in expr.blocks:
                inner = place._replace(in_dataflow=isinstance(block, relax.DataflowBlock))
                for binding in block.bindings:
                    where = address(binding.var)
                    self.bound[where] = scope[where] = self._value(binding.value, scope, inner)
            return self._value(expr.body, scope, place)
        if isinstance(expr, relax.Call) and not _is_literal(expr):
            return self._call(expr, scope, place)
        if isinstance(expr, relax.Tuple) and not _is_literal(expr):
            return [self._value(part, scope, place) for part in expr.fields]
        if isinstance(expr, relax.TupleGetItem):
            whole = self._value(expr.tuple_value, scope, place)
            return whole if isinstance(whole, Output) else whole[int(expr.index)]
        if isinstance(expr, relax.If):
            parts = expr.cond, expr.true_branch, expr.false_branch
            operands = leaves([self._value(part, scope, place) for part in parts])
            # The operators of both branches are nodes of their own, so this one hides none.
            attrs = {"kind": "if", **work.contents([])}
            return self._site(CONTROL_FLOW, expr, operands, attrs, place)
        tensor = tensor_of(expr)
        key = self._keys.of(str(plain(expr))) if tensor is None else self._keys.of_tensor(tensor)
        return Output(CallSite(CONSTANT, expr, key))

    def _call(self, call: Any, scope: Scope, place: Placement) -> Value:
        callee, given = call.op, list(call.args)
        if isinstance(callee, tvm.ir.Op):
            attrs = attributes(call.attrs)
            if given and isinstance(given[0], relax.GlobalVar):
                attrs["kernel"] = str(given.pop(0).name_hint)
            operands = leaves([self._value(argument, scope, place) for argument in given])
            return self._site(str(callee.name), call, operands, attrs, place)
        arguments = [self._value(argument, scope, place) for argument in given]
        name = str(callee.name_hint) if isinstance(callee, relax.GlobalVar) else ""
        if name:
            function = self._module[name]
        else:
            function = leaves(self._value(callee, scope, place))[0].site.expr
        if not isinstance(function, relax.Function):
            return self._site("relax.call_extern", call, leaves(arguments), {}, place)
        if address(function) in self._entered:
            attrs = {"kind": "loop", **_contents(self.sites[self._entered[address(function)] :])}
            return self._site(CONTROL_FLOW, call, leaves(arguments), attrs, place)
        inside = self._inside(function, name, place)
        return self._enter(function, arguments, {} if name else scope, inside)

    def _inside(self, function: Any, name: str, place: Placement) -> Placement:
        attrs = function.attrs
        if "Codegen" in attrs and place.region is None:
            self.regions.append(
                Region(
                    name or f"region_{len(self.regions)}",
                    str(attrs["Codegen"]),
                    any(isinstance(p.ty, relax.TupleType) for p in function.params),
                    isinstance(function.ret_ty, relax.TupleType),
                )
            )
            place = Placement(len(self.regions) - 1)
        if "Composite" in attrs and not place.composite:
            place = Placement(place.region, str(attrs["Composite"]), next(self._composites))
        return place

    def _site(
        self,
        op: str,
        expr: Any,
        operands: List[Output],
        attrs: Dict[str, Any],
        place: Placement,
        name: str = "",
    ) -> Value:
        reads = tuple((operand.site.key, operand.position) for operand in operands)
        key = self._keys.of(op, name, json.dumps(attrs), reads)
        self.sites.append(CallSite(op, expr, key, operands, attrs, place))
        return _results(self.sites[-1], expr.ty)


def _contents(body: List[CallSite]) -> Dict[str, List[str]]:
    """The heavy operators that a loop repeats."""
    on_host: List[str] = []
    offloaded: List[str] = []
    for site in body:
        operators = on_host if site.place.region is None else offloaded
        operators.append(site.attrs.get("kernel", site.op))
    return work.contents(on_host, offloaded)


def _results(site: CallSite, kind: Any) -> Value:
    if isinstance(kind, relax.TupleType):
        return [_results(site, part) for part in kind.fields]
    site.types.append(tensor_type(kind))
    return Output(site, len(site.types) - 1)


def _is_literal(expr: Any) -> bool:
    """A number or a list of them, which Relax passes as operands where Relay has attributes."""
    if isinstance(expr, relax.Tuple):
        return len(expr.fields) > 0 and all(map(_is_literal, expr.fields))
    return isinstance(expr.ty, tvm.ir.PrimType)
