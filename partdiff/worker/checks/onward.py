"""Goes on through a check as if the clause that refused had passed.

Only plain assignments, `if`, `for` and `return` are followed. Anything else ends the walk with an
exception, for the callers too, since what follows it cannot be known.
"""

from __future__ import annotations

import ast
from typing import Generator, Iterator, Sequence

from partdiff.worker.checks.scope import Scope
from partdiff.worker.checks.source import Decision, literal_truth

Walk = Generator[Decision, None, bool]
"""Its result says whether the function has returned."""


class DoubtError(Exception):
    pass


def later_decisions(scope: Scope, test: ast.expr) -> Iterator[Decision]:
    """The conditions after `test` that would give the function the same answer."""
    parents = scope.function.parents
    statement = parents[test]
    if not isinstance(statement, ast.If):
        return
    if not _refuses(scope, statement.body):
        if not (_refuses(scope, statement.orelse) and not (yield from _run(scope, statement.body))):
            return
    elif (yield from _run(scope, statement.orelse)):
        return
    while statement in parents:
        parent = parents[statement]
        if not isinstance(parent, (ast.If, ast.For, ast.FunctionDef)):
            raise DoubtError
        block = parent.body if statement in parent.body else getattr(parent, "orelse", [])
        rest = [each for each in block if each.lineno > getattr(statement, "lineno", 0)]
        if (yield from _run(scope, rest)):
            return
        statement = parent


def _refuses(scope: Scope, block: Sequence[ast.stmt]) -> bool:
    """Whether a block does nothing but log, and return the answer that was recorded."""
    if not block or not all(isinstance(each, ast.Expr) for each in block[:-1]):
        return False
    last = block[-1]
    return isinstance(last, ast.Return) and literal_truth(last.value) == bool(
        scope.activation.result
    )


def _run(scope: Scope, block: Sequence[ast.stmt]) -> Walk:
    for statement in block:
        scope.activation.lines.append(statement.lineno)  # so that its variables can be followed
        if (yield from _step(scope, statement)):
            return True
    return False


def _step(scope: Scope, statement: ast.stmt) -> Walk:
    if isinstance(statement, ast.Return):
        answer = bool(scope.activation.result)
        if (
            statement.value
            and literal_truth(statement.value) is None
            and scope.holds(statement.value) == answer
        ):
            yield statement.value, answer
        return True
    if isinstance(statement, ast.If):
        truth = scope.holds(statement.test)
        taken, other = (statement.body, statement.orelse)[:: 1 if truth else -1]
        if _refuses(scope, taken):
            yield statement.test, truth
            taken = other
        return (yield from _run(scope, taken))
    if isinstance(statement, ast.For) and not statement.orelse:
        for item in list(scope.value(statement.iter)):
            scope.bind(statement.target, item)
            if (yield from _run(scope, statement.body)):
                return True
    elif isinstance(statement, ast.Assign) and all(map(_is_local, statement.targets)):
        value = scope.value(statement.value)
        for target in statement.targets:
            scope.bind(target, value)
    elif not (isinstance(statement, ast.Assert) and scope.holds(statement.test)):
        raise DoubtError
    return False


def _is_local(target: ast.expr) -> bool:
    return not any(isinstance(part, (ast.Attribute, ast.Subscript)) for part in ast.walk(target))
