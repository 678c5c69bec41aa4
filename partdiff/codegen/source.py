"""Builds a stand-alone Python file from generated text and from functions of other files."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import linecache
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Dict, FrozenSet, Iterator, List, Set, Tuple, Union

ImportStatement = Union[ast.Import, ast.ImportFrom]
_IMPORTS = (ast.Import, ast.ImportFrom)
_PACKAGE = Path(__file__).parents[1]


def top_level_names(module: ModuleType) -> Set[str]:
    """All that a module defines or imports, which code that uses it must not hide."""
    return {name for each, _ in _top_level(str(module.__file__)) for name in _defined_by(each)}


class PythonFile:
    """A file under construction. Its imports are merged, and no definition appears twice."""

    def __init__(self) -> None:
        self._modules: Set[str] = set()
        self._names_by_module: Dict[str, Set[str]] = {}
        self._blocks: Dict[str, None] = {}

    def add(self, text: str) -> None:
        """Append top-level code. Its imports move to the top of the file."""
        lines = text.split("\n")
        for statement in reversed(ast.parse(text).body):
            if isinstance(statement, _IMPORTS):
                self._add_import(statement)
                del lines[statement.lineno - 1 : statement.end_lineno]
        if rest := "\n".join(lines).strip():
            self._blocks[rest] = None

    def define(self, function: Callable[..., Any]) -> str:
        """Copy a function here, with all that it uses from its file. Returns its name."""
        self._copy(inspect.unwrap(function).__globals__["__file__"], {function.__name__})
        return function.__name__

    def define_names_used(self, text: str, module: ModuleType) -> None:
        """Copy here whatever `text` uses of the module's definitions and imports."""
        self._copy(str(module.__file__), _names_in(ast.parse(text)))

    def text(self) -> str:
        imports = [f"import {module}" for module in sorted(self._modules)]
        for module, names in sorted(self._names_by_module.items()):
            imports.append(f"from {module} import {', '.join(sorted(names))}")
        sections = ["\n".join(imports), *self._blocks]
        return "\n\n\n".join(filter(None, sections)) + "\n"

    def _copy(self, file: str, names: Set[str]) -> None:
        for part in _definitions(file, frozenset(names)):
            if isinstance(part, str):
                self._blocks[part] = None
            else:
                self._add_import(part)

    def _add_import(self, statement: ImportStatement) -> None:
        names = self._modules
        if isinstance(statement, ast.ImportFrom):
            names = self._names_by_module.setdefault(str(statement.module), set())
        for each in statement.names:
            names.add(f"{each.name} as {each.asname}" if each.asname else each.name)


@functools.lru_cache(maxsize=None)
def _definitions(file: str, names: FrozenSet[str]) -> List[Union[str, ImportStatement]]:
    """The file's imports and definitions that these names need, in the file's order.

    What the file imports from partdiff is copied in the place of that import.
    """
    statements = _top_level(file)
    needed = set(names)
    kept: Set[ast.stmt] = set()
    while found := [s for s, _ in statements if s not in kept and _defined_by(s) & needed]:
        kept.update(found)
        for statement in found:
            needed |= _names_in(statement)

    parts: List[Union[str, ImportStatement]] = []
    for statement, text in statements:
        if statement not in kept:
            continue
        if not isinstance(statement, _IMPORTS):
            parts.append(text)
            continue
        used = [each for each in statement.names if _bound_name(each) in needed]
        if isinstance(statement, ast.Import):
            parts.append(ast.Import(used))
        elif str(statement.module).startswith("partdiff."):
            other = str(sys.modules[str(statement.module)].__file__)
            parts += _definitions(other, frozenset(each.name for each in used))
        else:
            parts.append(ast.ImportFrom(statement.module, used, 0))
    return parts


@functools.lru_cache(maxsize=None)
def _top_level(file: str) -> List[Tuple[ast.stmt, str]]:
    """Each statement of the file with its text."""
    text = "".join(linecache.getlines(file))
    if _PACKAGE in Path(file).parents:
        text = _without_annotations(text)
    lines = text.split("\n")
    found = []
    for statement in _unguarded(ast.parse(text).body):
        decorators = getattr(statement, "decorator_list", ())
        first = min(node.lineno for node in [statement, *decorators])
        found.append((statement, "\n".join(lines[first - 1 : statement.end_lineno]).strip()))
    return found


def _without_annotations(text: str) -> str:
    """A copy would evaluate them, which needs more imports and a newer Python."""
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
    edits: List[Tuple[int, int, str]] = []

    def remove(annotation: ast.expr, sign: str, is_parameter: bool = False) -> None:
        assert annotation.end_lineno and annotation.end_col_offset
        start = text.rindex(sign, 0, starts[annotation.lineno - 1] + annotation.col_offset)
        end = starts[annotation.end_lineno - 1] + annotation.end_col_offset
        if is_parameter and text.startswith(" = ", end):
            edits.append((start, end + len(" = "), "="))
        else:
            edits.append((start, end, ""))

    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.arg) and node.annotation:
            remove(node.annotation, ":", is_parameter=True)
        elif isinstance(node, ast.FunctionDef) and node.returns:
            remove(node.returns, " ->")
        elif isinstance(node, ast.AnnAssign) and node.value:
            remove(node.annotation, ":")
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    # A signature that took three lines now fits one.
    return re.sub(r"(def \w+\()\n +(.{,60})\n *\):", r"\1\2):", text)


def _unguarded(statements: List[ast.stmt]) -> Iterator[ast.stmt]:
    """A file that is only printed imports TVM under `TYPE_CHECKING`. Its copy really needs it."""
    for statement in statements:
        if isinstance(statement, ast.If) and getattr(statement.test, "id", "") == "TYPE_CHECKING":
            yield from statement.body
        else:
            yield statement


def _names_in(tree: ast.AST) -> Set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _bound_name(imported: ast.alias) -> str:
    return (imported.asname or imported.name).partition(".")[0]


def _defined_by(statement: ast.stmt) -> Set[str]:
    if isinstance(statement, _IMPORTS):
        return set(map(_bound_name, statement.names))
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    nodes = list(ast.walk(statement))
    loops = [node.target for node in nodes if isinstance(node, ast.comprehension)]
    local = {name for target in loops for name in ast.walk(target)}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in local)
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
