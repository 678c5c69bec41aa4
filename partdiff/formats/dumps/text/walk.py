"""Opens tuples, annotations and calls, in the order in which the worker opens a live module."""

from __future__ import annotations

from collections.abc import Generator
from typing import TypeAlias

from partdiff.formats.dumps.dump import compiler_of
from partdiff.formats.dumps.order import post_order
from partdiff.formats.dumps.size_caps import Budget, DumpError, check_nodes
from partdiff.formats.dumps.text import syntax
from partdiff.formats.dumps.text.control_flow import computed_before, contents
from partdiff.formats.dumps.text.dataflow import (
    DumpOutput,
    DumpPlacement,
    DumpResults,
    DumpSite,
    Value,
    field_of,
    learn,
    leaves,
)
from partdiff.formats.dumps.text.syntax import Expr, FunctionDef
from partdiff.snapshot import EXTERNAL, INPUT, Region

_ANNOTATIONS = ("annotation.compiler_begin", "annotation.compiler_end")

Scope: TypeAlias = "dict[Expr, Value]"
Steps: TypeAlias = "Generator[tuple[Expr, Scope, DumpPlacement], Value, Value]"
"""Yields each expression whose value it needs, in place of recursing, and returns its own."""


class DumpWalk:
    def __init__(self, functions: dict[str, FunctionDef]) -> None:
        self.regions: list[Region] = []
        self.passed_through: list[tuple[Region, list[DumpOutput]]] = []
        self.loose: list[DumpOutput] = []
        """Values that may have lost their readers to a gap in the text."""
        self._functions = functions
        self.budget = Budget()
        self._nodes = 0
        self._composites = 0
        self._entered: set[FunctionDef] = set()

    def outputs(self) -> list[DumpOutput]:
        if "main" not in self._functions:
            return leaves([self._run(self._on_inputs(n)) for n in self._roots()], self.budget)
        main = self._functions["main"]
        result = self._run(self._values(main.parts[-1:], {}, DumpPlacement()))
        learn(result, (main.returns,), self.budget)
        if any(isinstance(each.parts[-1], syntax.Gapped) for each in self._functions.values()):
            called = {region.name for region in self.regions}
            for name, function in self._functions.items():
                if "Compiler" in function.attrs and name not in called:
                    self.loose += leaves(self._run(self._on_inputs(name)), self.budget)
        return leaves(result, self.budget)

    def _roots(self) -> list[str]:
        """Without main: the external functions, or else those that nothing calls."""
        functions = self._functions
        bodies = [function.parts[-1] for function in functions.values()]
        parts = post_order(bodies, lambda expr: expr.parts)
        called = {part.name for part in parts if isinstance(part, syntax.Global)}
        uncalled = [name for name in functions if name not in called] or list(functions)
        return [name for name in uncalled if "Compiler" in functions[name].attrs] or uncalled

    def _on_inputs(self, name: str) -> Steps:
        function = self._functions[name]
        arguments: list[Value] = []
        for param in function.parts[:-1]:
            site = leaves((yield param, {}, DumpPlacement()), self.budget)[0].site
            fields: list[Value] = [DumpOutput(site, index) for index in range(len(site.types))]
            arguments.append(fields if isinstance(param.type, tuple) else fields[0])
        return (yield from self._enter(function, name, arguments, DumpPlacement()))

    def _run(self, root: Steps) -> Value:
        stack: list[tuple[Steps, Expr, Scope]] = [(root, Expr(), {})]
        value: Value | None = None
        while True:
            steps, expr, scope = stack[-1]
            try:
                wanted, where, place = next(steps) if value is None else steps.send(value)
            except StopIteration as finished:
                scope[expr] = value = finished.value
                stack.pop()
                if not stack:
                    return scope[expr]
            else:
                self.budget.spend()
                value = where.get(wanted)
                if value is None:
                    stack.append((self._evaluate(wanted, where, place), wanted, where))

    def _values(
        self, exprs: list[Expr], scope: Scope, place: DumpPlacement
    ) -> Generator[tuple[Expr, Scope, DumpPlacement], Value, list[Value]]:
        values = []
        for expr in exprs:
            values.append((yield expr, scope, place))
        return values

    def _evaluate(self, expr: Expr, scope: Scope, place: DumpPlacement) -> Steps:
        if isinstance(expr, syntax.Constant):
            return DumpOutput(DumpSite("constant", expr))
        if isinstance(expr, syntax.Var):
            return self._node(DumpSite(INPUT, expr, expr.name))
        value: Value
        if isinstance(expr, syntax.Primitive) and expr.op in _ANNOTATIONS and expr.parts:
            value = yield expr.parts[0], scope, self._annotated(expr)
        elif isinstance(expr, syntax.Primitive):
            operands = leaves((yield from self._values(expr.parts, scope, place)), self.budget)
            return self._node(DumpSite(expr.op, expr, expr.span, operands, expr.attrs, place))
        elif isinstance(expr, syntax.Tuple):
            value = yield from self._values(expr.parts, scope, place)
        elif isinstance(expr, syntax.Gapped):
            *statements, value = yield from self._values(expr.parts, scope, place)
            self.loose += leaves(statements, self.budget)
        elif isinstance(expr, syntax.Item):
            value = field_of((yield expr.parts[0], scope, place), expr.index, self.budget)
        elif isinstance(expr, syntax.Call):
            value = yield from self._call(expr, scope, place)
        else:
            return (yield from self._opaque(expr, scope, place))
        learn(value, expr.type, self.budget)
        return value

    def _call(self, call: Expr, scope: Scope, place: DumpPlacement) -> Steps:
        callee = call.parts[0]
        name = callee.name if isinstance(callee, syntax.Global) else ""
        function = self._functions.get(name) if name else callee
        if function is not None and (
            not isinstance(function, FunctionDef) or function in self._entered
        ):
            return (yield from self._opaque(call, scope, place))
        arguments = yield from self._values(call.parts[1:], scope, place)
        if function is not None:
            return (yield from self._enter(function, name, arguments, place))
        if place.region is None and compiler_of(name):
            place = self._region(name, compiler_of(name), arguments)
            self.regions[-1].returns_tuple = isinstance(call.type, tuple)
        return self._node(DumpSite(EXTERNAL, call, name, leaves(arguments, self.budget), {}, place))

    def _enter(
        self, function: FunctionDef, name: str, arguments: list[Value], place: DumpPlacement
    ) -> Steps:
        *params, body = function.parts
        if len(params) != len(arguments):
            raise DumpError(
                f"{repr(name[:60]) if name else 'a function'} has {len(params)} parameters "
                f"but is called with {len(arguments)}"
            )
        learn(arguments, tuple(param.type for param in params), self.budget)
        attrs = {key: value for key, value in function.attrs.items() if isinstance(value, str)}
        region = None
        if "Compiler" in attrs and place.region is None:
            label = name or attrs.get("global_symbol") or f"region_{len(self.regions)}"
            place = self._region(label, attrs["Compiler"], arguments)
            region = self.regions[-1]
            region.takes_tuple |= any(isinstance(param.type, tuple) for param in params)
        if "Composite" in attrs and not place.composite:
            self._composites += 1
            place = DumpPlacement(place.region, attrs["Composite"], self._composites)
        if isinstance(body, syntax.Gapped):
            self.loose += leaves(arguments, self.budget)
        self._entered.add(function)
        result = yield body, dict(zip(params, arguments, strict=True)), place
        self._entered.remove(function)
        learn(result, function.returns, self.budget)
        if region:
            region.returns_tuple = isinstance(function.returns, tuple) or isinstance(result, list)
            given, returned = (leaves(each, self.budget) for each in (arguments, result))
            if {each.site for each in returned} <= {each.site for each in given}:
                self.passed_through.append((region, returned))
        return result

    def _region(self, name: str, compiler: str, arguments: list[Value]) -> DumpPlacement:
        self.regions.append(Region(name, compiler, any(isinstance(a, list) for a in arguments)))
        return DumpPlacement(len(self.regions) - 1)

    def _annotated(self, annotation: syntax.Primitive) -> DumpPlacement:
        """Until PartitionGraph has run, a region is what lies above a `compiler_end`."""
        compiler = annotation.attrs.get("compiler")
        if annotation.op.endswith("begin") or compiler == "default" or type(compiler) is not str:
            return DumpPlacement()
        return self._region(compiler, compiler, [])

    def _opaque(self, expr: Expr, scope: Scope, place: DumpPlacement) -> Steps:
        before = computed_before(expr, scope, self.budget)
        values = yield from self._values(before, scope, place)
        operands = list(dict.fromkeys(leaves(values, self.budget)))
        kind = "if" if isinstance(expr, syntax.If) else "loop"
        attrs = {"kind": kind, **contents(expr, before, self._functions, self.budget)}
        return self._node(DumpSite("control_flow", expr, expr.span, operands, attrs, place))

    def _node(self, site: DumpSite) -> DumpOutput:
        self._nodes += 1
        check_nodes(self._nodes)
        self.budget.spend(len(site.types) + len(site.attrs))
        return DumpResults(site)
