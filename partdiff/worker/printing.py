"""Stand-alone source for functions that live in larger files."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from typing import Any, Callable, Dict, Iterator, List, Sequence, Set, Tuple


def assemble(functions: Sequence[Callable[..., Any]], imports: Sequence[str], rest: str) -> str:
    """The functions, all that they use from their files, and `rest`, with imports merged."""
    statements = list(ast.parse("\n".join(imports)).body)
    bodies: Dict[str, None] = {}
    for function in functions:
        for statement, text in _statements(function):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                statements.append(statement)
            else:
                bodies[text] = None
    return "\n\n\n".join(filter(None, [_heading(statements), *bodies, rest])) + "\n"


@functools.lru_cache(maxsize=None)
def _statements(function: Callable[..., Any]) -> List[Tuple[ast.stmt, str]]:
    return list(_needed(function.__globals__, {function.__name__}))


def _needed(namespace: Dict[str, Any], wanted: Set[str]) -> Iterator[Tuple[ast.stmt, str]]:
    """In the file's order. What it takes from another of our files is printed in its place."""
    lines = linecache.getlines(namespace["__file__"])
    top = ast.parse("".join(lines)).body
    top = [s for each in top for s in _unguarded(each)]
    kept: List[ast.stmt] = []
    while fresh := [s for s in top if s not in kept and _defines(s) & wanted]:
        kept += fresh
        wanted |= {n.id for s in fresh for n in ast.walk(s) if isinstance(n, ast.Name)}
    for statement in (each for each in top if each in kept):
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("partdiff."):
            module = sys.modules[str(statement.module)]
            yield from _needed(vars(module), _defines(statement) & wanted)
        else:
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            yield statement, "".join(lines[first - 1 : statement.end_lineno]).strip()


def _unguarded(statement: ast.stmt) -> List[ast.stmt]:
    if isinstance(statement, ast.If) and getattr(statement.test, "id", "") == "TYPE_CHECKING":
        return statement.body
    return [statement]


def _defines(statement: ast.stmt) -> Set[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _heading(imports: Sequence[Any]) -> str:
    plain: Set[str] = set()
    named: Dict[str, Set[str]] = {}
    for statement in imports:
        names = {f"{a.name} as {a.asname}" if a.asname else a.name for a in statement.names}
        module = getattr(statement, "module", None)
        (named.setdefault(module, set()) if module else plain).update(names)
    lines = [f"import {name}" for name in sorted(plain)]
    return "\n".join(
        lines
        + [f"from {m} import {', '.join(sorted(names))}" for m, names in sorted(named.items())]
    )
