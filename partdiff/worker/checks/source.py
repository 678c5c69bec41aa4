"""Finds the statement that decided a traced function's result."""

from __future__ import annotations

import ast
import functools
import linecache
from dataclasses import dataclass
from types import CodeType
from typing import Container, Dict, Iterator, List, Optional, Tuple

from partdiff.worker.checks.trace import Activation

Decision = Tuple[ast.expr, bool]
"""An expression, and the truth value that it had."""


@dataclass
class Function:
    node: ast.AST
    lines: List[str]
    parents: Dict[ast.AST, ast.AST]

    def text(self, node: ast.expr) -> str:
        rows = [row.encode() for row in self.lines[node.lineno - 1 : node.end_lineno]]
        rows[-1] = rows[-1][: node.end_col_offset]
        rows[0] = rows[0][node.col_offset :]
        return " ".join(b" ".join(rows).decode().split())

    def deciding(self, activation: Activation) -> Optional[Decision]:
        truth = bool(activation.result)
        if isinstance(self.node, ast.Lambda):
            return self.node.body, truth
        last = self._last_run(activation, [s for s in self.parents if isinstance(s, ast.Return)])
        if isinstance(last, ast.Return) and literal_truth(last.value) is None:
            assert last.value is not None
            return last.value, truth
        return (self.guard(last) if last else None) or self._last_chance(activation)

    def last_assignment(
        self, activation: Activation, name: str, but: Container[ast.AST] = ()
    ) -> Optional[ast.stmt]:
        return self._last_run(activation, [s for s in self.assignments(name) if s not in but])

    def loop_over(self, variable: ast.Name) -> Optional[ast.expr]:
        """What the loop or comprehension that binds a variable runs through."""
        for parent in self._ancestors(variable):
            for loop in getattr(parent, "generators", [parent]):
                if not isinstance(loop, (ast.For, ast.comprehension)):
                    continue
                pairs = [(loop.target, loop.iter)]
                if isinstance(loop.iter, ast.Call) and getattr(loop.iter.func, "id", "") == "zip":
                    pairs = list(zip(getattr(loop.target, "elts", ()), loop.iter.args))
                for target, source in pairs:
                    if getattr(target, "id", "") == variable.id and variable not in ast.walk(
                        source
                    ):
                        return source
        return None

    def enclosing_tests(self, node: ast.AST) -> List[ast.expr]:
        """The conditions that had to hold for a node to be reached."""
        path = [node, *self._ancestors(node)]
        pairs = zip(path, path[1:])
        return [up.test for below, up in pairs if isinstance(up, ast.If) and below in up.body]

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def assignments(self, name: str) -> List[ast.stmt]:
        found: List[ast.stmt] = []
        for statement in self.parents:
            if isinstance(statement, (ast.Assign, ast.AugAssign)):
                plain = isinstance(statement, ast.Assign)
                targets = getattr(statement, "targets" if plain else "target")
                if any(getattr(t, "id", None) == name for t in (targets if plain else [targets])):
                    found.append(statement)
        return found

    def guard(self, statement: ast.AST) -> Optional[Decision]:
        """The `if` that led directly to a statement."""
        parent = self.parents[statement]
        return (parent.test, statement in parent.body) if isinstance(parent, ast.If) else None

    def _last_chance(self, activation: Activation) -> Optional[Decision]:
        """For a function that fell through to its end: the last `if` that would have returned."""
        if any(spans(n, activation.lines[-1]) for n in self.parents if isinstance(n, ast.Try)):
            return None
        answer = bool(activation.result)
        chances = [
            node.test
            for node in self.parents
            if isinstance(node, ast.If)
            and any(
                isinstance(s, ast.Return) and literal_truth(s.value) != answer for s in node.body
            )
        ]
        for line in reversed(activation.lines):
            for test in chances:
                if spans(test, line):
                    return test, False
        return None

    @staticmethod
    def _last_run(activation: Activation, statements: List[ast.stmt]) -> Optional[ast.stmt]:
        for line in reversed(activation.lines):
            for statement in statements:
                if spans(statement, line):
                    return statement
        return None


def spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", 0) <= line <= getattr(node, "end_lineno", -1))


@functools.lru_cache(maxsize=None)
def function_of(code: CodeType) -> Optional[Function]:
    lines, definitions = parse(code.co_filename)
    candidates = definitions.get((code.co_name, code.co_firstlineno), [])
    if len(candidates) != 1:  # two lambdas on one line cannot be told apart
        return None
    parents: Dict[ast.AST, ast.AST] = {}
    pending = [candidates[0]]
    while pending:
        parent = pending.pop()
        for child in ast.iter_child_nodes(parent):
            if not isinstance(child, ast.FunctionDef):
                parents[child] = parent
                pending.append(child)
    return Function(candidates[0], lines, parents)


@functools.lru_cache(maxsize=None)
def parse(filename: str) -> Tuple[List[str], Dict[Tuple[str, int], List[ast.AST]]]:
    lines = linecache.getlines(filename)
    definitions: Dict[Tuple[str, int], List[ast.AST]] = {}
    try:
        tree = ast.parse("".join(lines))
    except SyntaxError:
        return lines, definitions
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            definitions.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(d.lineno for d in node.decorator_list)])
            definitions.setdefault((node.name, first), []).append(node)
    return lines, definitions


def literal_truth(value: Optional[ast.expr]) -> Optional[bool]:
    """Of what a `return` gives. None if that has to be computed."""
    if value is None or isinstance(value, ast.Constant):
        return bool(getattr(value, "value", None))
    return None
