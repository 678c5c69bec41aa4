"""The recorded variables of one call of a backend's function."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, Iterator, Optional

from partdiff.worker.checks.source import Function, function_of
from partdiff.worker.checks.trace import Activation


@dataclass
class Scope:
    activation: Activation
    function: Function
    variables: Dict[str, Any]
    caller: Optional[Scope] = None
    arguments: Dict[str, ast.expr] = field(default_factory=dict)
    """The caller's expression for each parameter."""

    def value(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), "<check>", "eval"), self.variables)

    def holds(self, node: ast.expr) -> bool:
        return bool(self.value(node))

    def bind(self, target: ast.expr, value: Any) -> None:
        assignment = ast.Module([ast.Assign([target], ast.Name("_item", ast.Load()))], [])
        self.variables["_item"] = value
        exec(compile(ast.fix_missing_locations(assignment), "<check>", "exec"), self.variables)

    def local_values(self) -> Iterator[Any]:
        """Of this call, then of its callers."""
        names = self.activation.code.co_varnames + self.activation.code.co_cellvars
        yield from (self.variables[name] for name in names if name in self.variables)
        yield from self.caller.local_values() if self.caller else ()


def scope_of(
    activation: Activation, caller: Optional[Scope] = None, call: Optional[ast.Call] = None
) -> Optional[Scope]:
    """None without the function's source."""
    function = function_of(activation.code)
    if function is None:
        return None
    scope = Scope(activation, function, {**activation.globals, **activation.locals}, caller)
    if call is not None:
        names = activation.code.co_varnames[: activation.code.co_argcount]
        scope.arguments = dict(zip(names[names[:1] == ("self",) :], call.args))
        scope.arguments.update((each.arg, each.value) for each in call.keywords if each.arg)
    return scope


def place(activation: Activation, line: int) -> str:
    return f"{Path(activation.code.co_filename).name}:{line}"
