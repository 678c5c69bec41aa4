"""Narrows a traced refusal down to the clause that failed, and the values that it saw.

Clauses are evaluated again in the recorded variables. That happens after the pipeline has
finished, so it cannot change the partition. A condition that no longer gives the recorded
answer is reported by its line alone.
"""

from __future__ import annotations

import ast
import dataclasses
from pathlib import Path
from typing import Any, Dict, List, Optional

from partdiff.snapshot import RuleVerdict
from partdiff.worker.checks import requirements
from partdiff.worker.checks.source import Function, function_of, spans
from partdiff.worker.checks.trace import Activation


def explain_refusal(rule: str, activation: Optional[Activation]) -> RuleVerdict:
    if activation is None:
        return RuleVerdict("refused", "observed", rule, "its check said no; it is not Python code")
    return dataclasses.replace(_explain(activation), rule=rule)


def _explain(activation: Activation) -> RuleVerdict:
    function = function_of(activation.code)
    line = activation.lines[-1] if activation.lines else activation.code.co_firstlineno
    decision = function.deciding(activation) if function else None
    if function is None or decision is None:
        reason = f"{activation.code.co_name}() returned {requirements.show(activation.result)}"
        return RuleVerdict("refused", "observed", reason=reason, location=_place(activation, line))
    scope = _Scope(activation, function, {**activation.globals, **activation.locals})
    try:
        if bool(scope.value(decision[0])) == decision[1]:
            return scope.clause(*decision)
    except Exception:  # the backend's code may raise anything out of its context
        pass
    return scope.whole(*decision)


def _place(activation: Activation, line: int) -> str:
    return f"{Path(activation.code.co_filename).name}:{line}"


@dataclasses.dataclass
class _Scope:
    activation: Activation
    function: Function
    variables: Dict[str, Any]
    followed: List[str] = dataclasses.field(default_factory=list)

    def value(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), "<check>", "eval"), self.variables)

    def whole(self, node: ast.expr, truth: bool, **details: Any) -> RuleVerdict:
        text = self.function.text(node)
        details.setdefault("reason", f"`{text}` is {truth}")
        place = _place(self.activation, node.lineno)
        return RuleVerdict("refused", "observed", condition=text, location=place, **details)

    def clause(self, node: ast.expr, truth: bool) -> RuleVerdict:
        found = None
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            found = self.clause(node.operand, not truth)
        elif isinstance(node, ast.BoolOp):
            found = self._compound(node, truth)
        elif isinstance(node, ast.IfExp):
            found = self.clause(node.body if self.value(node.test) else node.orelse, truth)
        elif isinstance(node, ast.Compare):
            found = self._comparison(node, truth)
        elif isinstance(node, ast.Call):
            found = self._call(node, truth)
        elif isinstance(node, ast.Name):
            found = self._flag(node, truth)
        elif isinstance(node, (ast.Attribute, ast.Subscript)):
            found = self._against(node, truth, node, "it unset" if truth else "it set")
        return found or self.whole(node, truth)

    def _compound(self, node: ast.BoolOp, truth: bool) -> RuleVerdict:
        if isinstance(node.op, ast.Or) == truth:  # one clause was enough
            return self.clause(next(v for v in node.values if bool(self.value(v)) == truth), truth)
        parts = [self.clause(value, truth) for value in node.values]
        details = dataclasses.asdict(next((p for p in reversed(parts) if p.subject), parts[-1]))
        details = {key: details[key] for key in ("subject", "observed", "required", "choices")}
        details["symbolic"] = any(part.symbolic for part in parts)
        values = {key: seen for part in parts for key, seen in part.values.items()}
        reason = "; or ".join(part.reason for part in parts)  # mending any one would do
        if len(values) == 1 and all(part.required for part in parts):
            details["required"] = " or ".join(part.required for part in parts)
            details["choices"] = [choice for part in parts for choice in part.choices]
            reason = _sentence(next(iter(values)), details["observed"], details["required"])
        return self.whole(node, truth, reason=reason, values=values, **details)

    def _comparison(self, node: ast.Compare, truth: bool) -> RuleVerdict:
        operands = [node.left, *node.comparators]
        links = [
            ast.copy_location(ast.Compare(left, [operator], [right]), node)
            for left, operator, right in zip(operands, node.ops, operands[1:])
        ]
        link = next(link for link in links if bool(self.value(link)) == truth)
        tested, bound = link.left, link.comparators[0]
        needed = requirements.NEGATION[type(link.ops[0])] if truth else type(link.ops[0])
        if isinstance(tested, ast.Constant) and needed in requirements.MIRROR:
            tested, bound, needed = bound, tested, requirements.MIRROR[needed]
        if isinstance(tested, ast.Constant):
            seen = {self.function.text(bound): requirements.show(self.value(bound))}
            return self.whole(node, truth, values=seen)
        found = self._against(
            node, truth, tested, requirements.requirement(needed, self.value(bound))
        )
        found.choices = requirements.choices(needed, self.value(bound))
        if isinstance(bound, (ast.Attribute, ast.Subscript, ast.Call, ast.BinOp)):
            source = self.function.text(bound)
            found.values[source] = requirements.show(self.value(bound))
            found.reason += f" (to match {requirements.label(source)})"
        return found

    def _against(self, node: ast.expr, truth: bool, tested: ast.expr, required: str) -> RuleVerdict:
        source, observed = self.function.text(tested), requirements.show(self.value(tested))
        return self.whole(
            node,
            truth,
            reason=_sentence(source, observed, required),
            subject=requirements.subject(source),
            observed=observed,
            required=required,
            values={source: observed},
            symbolic=requirements.is_symbolic(self.value(tested)),
        )

    def _call(self, node: ast.Call, truth: bool) -> Optional[RuleVerdict]:
        name = getattr(node.func, "id", "")
        if name == "bool" and node.args:
            return self.clause(node.args[0], truth)
        if name == "isinstance":
            wanted = requirements.show(self.value(node.args[1]))
            found = self._against(node, truth, node.args[0], ("no " if truth else "a ") + wanted)
            found.subject = {"Constant": "constant", "Any": "shape"}.get(wanted, found.subject)
            return found
        if name == ("any" if truth else "all") and node.args:
            return self._element(node.args[0], truth)
        code = getattr(self.value(node.func), "__code__", None)
        inner = self._predicate(node, truth, code)
        return _explain(inner) if inner and code else self._with_arguments(node, truth)

    def _with_arguments(self, node: ast.Call, truth: bool) -> RuleVerdict:
        values = {self.function.text(a): requirements.show(self.value(a)) for a in node.args}
        return self.whole(node, truth, values=values)

    def _element(self, items: ast.expr, truth: bool) -> Optional[RuleVerdict]:
        """The first element that decided an `any` or an `all`."""
        if isinstance(items, (ast.List, ast.Tuple)):
            return self.clause(next(e for e in items.elts if bool(self.value(e)) == truth), truth)
        if not isinstance(items, (ast.ListComp, ast.GeneratorExp)) or len(items.generators) != 1:
            return None
        loop = items.generators[0]
        assignment = ast.Module([ast.Assign([loop.target], ast.Name("_item", ast.Load()))], [])
        bind = compile(ast.fix_missing_locations(assignment), "<check>", "exec")
        for item in self.value(loop.iter):
            self.variables["_item"] = item
            exec(bind, self.variables)
            if all(map(self.value, loop.ifs)) and bool(self.value(items.elt)) == truth:
                found = self.clause(items.elt, truth)
                if found.location == _place(self.activation, items.elt.lineno):
                    source = self.function.text(loop.iter)
                    found.values[source] = requirements.show(self.value(loop.iter))
                    if requirements.subject(source) != source:
                        found.subject = requirements.subject(source)
                return found
        return None

    def _flag(self, node: ast.Name, truth: bool) -> Optional[RuleVerdict]:
        """Follow a variable back to where it got its value."""
        if node.id in self.followed:
            return None
        self.followed.append(node.id)
        assignments = self.function.assignments(node.id)
        for statement in assignments:
            inner = self._predicate(statement, truth, None)
            if inner and isinstance(statement, ast.AugAssign):
                return _explain(inner)
        last = self.function.last_assignment(self.activation, node.id)
        if not isinstance(last, ast.Assign):
            return None
        literal = isinstance(last.value, ast.Constant)
        decision = self.function.guard(last) if literal else (last.value, truth)
        if decision and bool(self.value(decision[0])) == decision[1]:
            return self.clause(*decision)
        return None

    def _predicate(self, within: ast.AST, truth: bool, code: Any) -> Optional[Activation]:
        """The traced call inside a piece of source that gave this answer."""
        for call in self.activation.calls:
            here = spans(within, call.called_from) and code in (None, call.code)
            if here and _is_answer(call.result) and bool(call.result) == truth:
                return call
        return None


def _is_answer(result: Any) -> bool:
    """A truth value, be it Python's, numpy's or a comparison that TVM has deferred."""
    kinds = ("bool", "bool_", "NoneType", "EqualOp", "NotEqualOp", "IntImm")
    return type(result).__name__ in kinds


def _sentence(source: str, observed: str, required: str) -> str:
    return f"{requirements.label(source)} is {observed}, needs {required}"
