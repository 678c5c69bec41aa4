"""Narrows a traced refusal down to the clauses that failed, and the values that they saw.

Clauses are evaluated again in the recorded variables. That happens after the pipeline has
finished, so it cannot change the partition. A condition that no longer gives the recorded
answer is reported by its line alone.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
from typing import Any, Iterator, List, Optional, Sequence

from partdiff.snapshot import RuleVerdict
from partdiff.snapshot.limit import Limit
from partdiff.worker.checks import requirements, wording
from partdiff.worker.checks.failure import FailedCondition
from partdiff.worker.checks.onward import later_decisions
from partdiff.worker.checks.quantities import Quantity, quantity, words
from partdiff.worker.checks.scope import Scope, place, scope_of
from partdiff.worker.checks.source import spans
from partdiff.worker.checks.trace import Activation, run_traced

Failures = Iterator[FailedCondition]


def explain_refusal(rule: str, activation: Optional[Activation]) -> List[RuleVerdict]:
    """The clause that refused, then those that would refuse after it."""
    found: List[RuleVerdict] = []
    with contextlib.suppress(Exception):  # the backend's code may raise anything out of its context
        for failure in _failures(activation) if activation else ():
            if not found or failure.is_understood:
                found.append(wording.verdict(rule, failure))
                found[-1].limit = _limit(failure, found[-1].observed)
    return found or [wording.verdict(rule, FailedCondition())]


def _limit(failure: FailedCondition, observed: str) -> Optional[Limit]:
    """Of several clauses of which one had to pass, that of the first which tests this value."""
    if failure.observed == observed and failure.limit:
        return failure.limit
    return next(filter(None, (_limit(each, observed) for each in failure.alternatives)), None)


def _failures(
    activation: Activation, caller: Optional[Scope] = None, call: Optional[ast.Call] = None
) -> Failures:
    scope = scope_of(activation, caller, call)
    decision = scope.function.deciding(activation) if scope else None
    if scope is None or decision is None:
        line = activation.lines[-1] if activation.lines else activation.code.co_firstlineno
        yield FailedCondition(location=place(activation, line))
        return
    clauses = _Clauses(scope)
    try:
        repeatable = scope.holds(decision[0]) == decision[1]
        found = clauses.under_settings(*decision)
        first = next(found) if repeatable else None
    except Exception:
        first = None
    yield first or clauses.whole(decision[0])
    if first:
        yield from found
        for later in later_decisions(scope, decision[0]):
            yield from clauses.under_settings(*later)


@dataclasses.dataclass
class _Clauses:
    scope: Scope
    followed: List[str] = dataclasses.field(default_factory=list)

    def whole(self, node: ast.expr, **details: Any) -> FailedCondition:
        where = place(self.scope.activation, node.lineno)
        return FailedCondition(self.scope.function.text(node), where, **details)

    def under_settings(self, node: ast.expr, truth: bool) -> Failures:
        """A clause inside `if some_mode():` fails only in that mode."""
        modes = [
            self.whole(test, tested=quantity(self.scope, test), observed="True")
            for test in self.scope.function.enclosing_tests(node)
            if quantity(self.scope, test).kind == "setting"
        ]
        for failure in self.clause(node, truth):
            condition = " and ".join(part.condition for part in (*modes, failure))
            both = FailedCondition(condition, failure.location, alternatives=[*modes, failure])
            yield both if modes else failure

    def clause(self, node: ast.expr, truth: bool) -> Failures:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            yield from self.clause(node.operand, not truth)
        elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or) == truth:
            yield from self._each(node.values, truth)
        elif isinstance(node, ast.BoolOp):  # fixing any one would do
            yield self.whole(node, alternatives=[next(self.clause(v, truth)) for v in node.values])
        elif isinstance(node, ast.IfExp):
            yield from self.clause(node.body if self.scope.holds(node.test) else node.orelse, truth)
        elif isinstance(node, ast.Compare):
            yield self._comparison(node, truth)
        elif isinstance(node, ast.Call):
            yield from self._call(node, truth)
        elif isinstance(node, ast.Name):
            yield from self._flag(node, truth)
        else:
            yield self._switch(node, truth)

    def _each(self, nodes: Sequence[ast.expr], truth: bool) -> Failures:
        for node in nodes:
            if self.scope.holds(node) == truth:
                yield from self.clause(node, truth)

    def _comparison(self, node: ast.Compare, truth: bool) -> FailedCondition:
        operands = [node.left, *node.comparators]
        links = [
            ast.copy_location(ast.Compare(left, [operator], [right]), node)
            for left, operator, right in zip(operands, node.ops, operands[1:])
        ]
        link = links[-1] if truth else next(each for each in links if not self.scope.holds(each))
        tested, bound = link.left, link.comparators[0]
        needed = requirements.NEGATION[type(link.ops[0])] if truth else type(link.ops[0])
        if isinstance(tested, ast.Constant) and needed in requirements.MIRROR:
            tested, bound, needed = bound, tested, requirements.MIRROR[needed]
        limit = self.scope.value(bound)
        if isinstance(tested, ast.Constant):
            member = requirements.show(tested.value)
            found = self._against(node, bound, f"{'' if needed is ast.In else 'no '}{member}")
            found.tested = found.tested._replace(kind="members")
            return dataclasses.replace(found, incidental=True)
        if isinstance(getattr(tested, "op", None), ast.Mod) and needed is ast.Eq and limit == 0:
            assert isinstance(tested, ast.BinOp)
            step = self.scope.value(tested.right)
            found = self._against(node, tested.left, f"a multiple of {requirements.show(step)}")
            found.limit = requirements.multiples(step)
            return found
        found = self._against(node, tested, requirements.requirement(needed, limit))
        found.choices = requirements.choices(needed, limit)
        found.limit = requirements.limit(needed, limit)
        if not isinstance(bound, (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.UnaryOp)):
            found.other = quantity(self.scope, bound)
            if not isinstance(bound, ast.Name):
                found.values[self.scope.function.text(bound)] = requirements.show(limit)
        return found

    def _against(self, node: ast.expr, tested: ast.expr, required: str) -> FailedCondition:
        value = self.scope.value(tested)
        return self.whole(
            node,
            tested=quantity(self.scope, tested),
            observed=requirements.show(value),
            required=required,
            values={self.scope.function.text(tested): requirements.show(value)},
            symbolic=requirements.is_symbolic(value),
        )

    def _switch(self, node: ast.expr, truth: bool) -> FailedCondition:
        return self._against(node, node, "it unset" if truth else "it set")

    def _call(self, node: ast.Call, truth: bool) -> Failures:
        name = getattr(node.func, "id", getattr(node.func, "attr", ""))
        if name == "bool" and node.args:
            yield from self.clause(node.args[0], truth)
        elif name == "isinstance":
            wanted = requirements.class_names(self.scope.value(node.args[1]))
            yield self._against(node, node.args[0], ("no " if truth else "a ") + wanted)
        elif name == ("any" if truth else "all") and node.args:
            yield from self._elements(node, truth)
        elif quantity(self.scope, node).kind == "setting":
            yield self.whole(node, tested=quantity(self.scope, node), observed=str(truth))
        else:
            yield from self._predicate(node, truth, name)

    def _predicate(self, node: ast.Call, truth: bool, name: str) -> Failures:
        """Look inside a function, unless its name says more than its clauses."""
        text, value = self.scope.function.text, self.scope.value
        values = {text(each): requirements.show(value(each)) for each in node.args}
        tested = Quantity("test", name="" if name in ("all", "any") else words(name))
        by_name = self.whole(node, tested=tested, observed=str(truth), values=values)
        _, inner = run_traced(value, node)
        code = getattr(value(node.func), "__code__", None)
        if inner is None or inner.code is not code or wording.names_a_concept(name):
            yield by_name
            return
        for failure in _failures(inner, self.scope, node):
            named = dataclasses.replace(
                by_name, condition=failure.condition, location=failure.location
            )
            yield failure if failure.is_understood else named

    def _elements(self, node: ast.Call, truth: bool) -> Failures:
        """The elements that decide an `any` or an `all`."""
        items = node.args[0]
        if isinstance(items, (ast.List, ast.Tuple)):
            yield from self._each(items.elts, truth)
        elif isinstance(items, (ast.ListComp, ast.GeneratorExp)) and len(items.generators) == 1:
            loop = items.generators[0]
            seen = {
                self.scope.function.text(loop.iter): requirements.show(self.scope.value(loop.iter))
            }
            for item in self.scope.value(loop.iter):
                self.scope.bind(loop.target, item)
                for found in self._each([items.elt] * all(map(self.scope.holds, loop.ifs)), truth):
                    if found.location == place(self.scope.activation, items.elt.lineno):
                        found.values.update(seen)
                    yield found
        else:
            yield self.whole(node)

    def _flag(self, node: ast.Name, truth: bool) -> Failures:
        """Follow a variable back to where it got its value."""
        function, activation = self.scope.function, self.scope.activation
        if node.id not in self.followed:
            self.followed.append(node.id)
            for statement in function.assignments(node.id):
                for call in activation.calls if isinstance(statement, ast.AugAssign) else ():
                    if spans(statement, call.called_from) and _answers(call, truth):
                        yield from _failures(call, self.scope)
                        return
            last = function.last_assignment(activation, node.id)
            if isinstance(last, ast.Assign):
                literal = isinstance(last.value, ast.Constant)
                decision = function.guard(last) if literal else (last.value, truth)
                if decision and self.scope.holds(decision[0]) == decision[1]:
                    yield from self.clause(*decision)
                    return
        yield dataclasses.replace(self._switch(node, truth), incidental=True)


def _answers(call: Activation, truth: bool) -> bool:
    """With a truth value, be it Python's, numpy's or a comparison that TVM has deferred."""
    kinds = ("bool", "bool_", "NoneType", "EqualOp", "NotEqualOp", "IntImm")
    return type(call.result).__name__ in kinds and bool(call.result) == truth
