"""Walks a module's dataflow through tuples, annotations and function calls.

Each primitive call gets a key that says what it computes. Merging, annotating and outlining
leave keys unchanged, so a key names one operator from its first check to the final module.
"""

from __future__ import annotations

import json
from typing import Any, Dict, Hashable, List, Tuple

import tvm
from tvm import relay

from partdiff.snapshot import INPUT, Region
from partdiff.worker.engines.relay.control_flow import computed_before, contents, is_plain, kind_of
from partdiff.worker.engines.relay.values import (
    address,
    attributes,
    function_attributes,
    items,
    tensors,
)
from partdiff.worker.pipeline.call_sites import (
    CONSTANT,
    CONTROL_FLOW,
    CallSite,
    Output,
    Placement,
    Value,
)

ANNOTATIONS = ("annotation.compiler_begin", "annotation.compiler_end")


class Whole(Output):
    """All the results of a site whose type is a tuple."""


def leaves(value: Value) -> List[Output]:
    if isinstance(value, Whole):
        count = max(1, len(tensors(value.site.expr._checked_type_)))
        return [Output(value.site, position) for position in range(count)]
    if isinstance(value, Output):
        return [value]
    return [leaf for part in value for leaf in leaves(part)]


def _reads(value: Value) -> List[Tuple[int, int]]:
    """For a key. It opens no whole tuple, since a key must not depend on types being known."""
    if isinstance(value, Output):
        return [(value.site.key, value.position)]
    return [each for part in value for each in _reads(part)]


class RelayKeys:
    """Hands out keys, and remembers what is slow to read, across all walks of one run."""

    def __init__(self) -> None:
        self._keys: Dict[Hashable, int] = {}
        self._attrs: Dict[int, Tuple[Any, Dict[str, Any], int]] = {}
        self._ops: Dict[int, str] = {}
        self._alive: List[Any] = []

    def of(self, description: Hashable) -> int:
        return self._keys.setdefault(description, len(self._keys))

    def of_constant(self, constant: Any) -> int:
        array = constant.data
        self._alive.append(array)  # or another array could be given its address
        return self.of((CONSTANT, hash(array)))

    def op_name(self, op: Any) -> str:
        if address(op) not in self._ops:
            self._ops[address(op)] = str(op.name)
        return self._ops[address(op)]

    def attrs(self, attrs: Any) -> Tuple[Dict[str, Any], int]:
        where = 0 if attrs is None else address(attrs)
        if where not in self._attrs:
            values = attributes(attrs)
            self._attrs[where] = attrs, values, self.of(json.dumps(values))
        return self._attrs[where][1:]


class RelayWalk:
    def __init__(self, keys: RelayKeys, module: Any = None) -> None:
        self.sites: List[CallSite] = []
        self.regions: List[Region] = []
        self.passed_through: Dict[int, List[Output]] = {}
        """By region, for those that return nothing but their arguments."""
        self._keys = keys
        self._module = module
        self._composites = 0
        self._entered: List[str] = []
        self._outermost: Dict[int, Value] = {}
        self._roots: List[Any] = []
        self.outputs = [] if module is None else leaves(self.value(module["main"].body))

    def value(self, expr: Any) -> Value:
        self._roots.append(expr)  # values are remembered by address
        return self._visit(expr, self._outermost, Placement())

    def _visit(self, expr: Any, scope: Dict[int, Value], place: Placement) -> Value:
        where = address(expr)
        if where not in scope:
            scope[where] = self._evaluate(expr, scope, place)
        return scope[where]

    def _evaluate(self, expr: Any, scope: Dict[int, Value], place: Placement) -> Value:
        if isinstance(expr, relay.Call):
            return self._call(expr, scope, place)
        if isinstance(expr, relay.Constant):
            return self._site(CallSite(CONSTANT, expr, self._keys.of_constant(expr)))
        if isinstance(expr, relay.Var):
            return self._site(CallSite(INPUT, expr, self._keys.of((INPUT, str(expr.name_hint)))))
        if isinstance(expr, relay.Tuple):
            return [self._visit(part, scope, place) for part in items(expr.fields)]
        if isinstance(expr, relay.TupleGetItem):
            whole = self._visit(expr.tuple_value, scope, place)
            index = int(expr.index)
            return Output(whole.site, index) if isinstance(whole, Output) else whole[index]
        if isinstance(expr, relay.Let) and not isinstance(expr.value, relay.Function):
            scope[address(expr.var)] = self._visit(expr.value, scope, place)
            return self._visit(expr.body, scope, place)
        return self._opaque(expr, scope, place)

    def _call(self, call: Any, scope: Dict[int, Value], place: Placement) -> Value:
        callee = call.op
        if isinstance(callee, tvm.ir.Op):
            op = self._keys.op_name(callee)
            if op in ANNOTATIONS:
                return self._visit(call.args[0], scope, self._annotated(call, op))
            arguments = [self._visit(argument, scope, place) for argument in items(call.args)]
            attrs, attrs_key = self._keys.attrs(call.attrs)
            key = self._keys.of((op, attrs_key, *_reads(arguments)))
            return self._site(CallSite(op, call, key, leaves(arguments), attrs, place))
        name = str(callee.name_hint) if isinstance(callee, relay.GlobalVar) else ""
        function = self._module[name] if name and self._module is not None else callee
        attrs = function_attributes(function)
        is_composite = "Composite" in attrs  # there are many, and all are plain
        if not (is_composite or is_plain(function)) or name in self._entered:
            return self._opaque(call, scope, place)
        arguments = [self._visit(argument, scope, place) for argument in items(call.args)]
        inner = dict(zip(map(address, items(function.params)), arguments))
        outside, place = place.region, self._inside(function, attrs, name, arguments, place)
        self._entered.append(name or "closure")
        result = self._visit(function.body, inner, place)
        self._entered.pop()
        entered = outside is None and place.region is not None
        if entered and set(leaves(result)) <= set(leaves(arguments)):
            self.passed_through[len(self.regions) - 1] = list(dict.fromkeys(leaves(result)))
        return result

    def _annotated(self, annotation: Any, op: str) -> Placement:
        """Until PartitionGraph has run, a region is what lies above a `compiler_end`."""
        compiler = self._keys.attrs(annotation.attrs)[0]["compiler"]
        if op.endswith("begin") or compiler == "default" or self._module is None:
            return Placement()
        self.regions.append(Region(compiler, compiler))
        return Placement(len(self.regions) - 1)

    def _inside(
        self,
        function: Any,
        attrs: Dict[str, Any],
        name: str,
        arguments: List[Value],
        place: Placement,
    ) -> Placement:
        if "Compiler" in attrs and place.region is None:
            self.regions.append(
                Region(
                    name or str(attrs.get("global_symbol") or f"region_{len(self.regions)}"),
                    str(attrs["Compiler"]),
                    any(isinstance(p.type_annotation, relay.TupleType) for p in function.params)
                    or any(not isinstance(argument, Output) for argument in arguments),
                    isinstance(function.ret_type, relay.TupleType),
                )
            )
            place = Placement(len(self.regions) - 1)
        if "Composite" in attrs and not place.composite:
            self._composites += 1
            place = Placement(place.region, str(attrs["Composite"]), self._composites)
        return place

    def _opaque(self, expr: Any, scope: Dict[int, Value], place: Placement) -> Value:
        """Branches and loops are one node, which reads what is computed before them."""
        before = computed_before(expr, scope)
        values = [self._visit(part, scope, place) for part in before]
        operands = list(dict.fromkeys(leaves(values)))
        kind = kind_of(expr)
        key = self._keys.of((CONTROL_FLOW, kind, *dict.fromkeys(_reads(values))))
        attrs = {"kind": kind, **contents(expr, before, self._module)}
        return self._site(CallSite(CONTROL_FLOW, expr, key, operands, attrs, place))

    def _site(self, site: CallSite) -> Output:
        self.sites.append(site)
        several = isinstance(site.expr._checked_type_, relay.TupleType)
        return Whole(site) if several else Output(site)
