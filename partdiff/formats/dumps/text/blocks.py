"""Sequences of statements, read as far as they go where lines are missing or damaged."""

from __future__ import annotations

import abc
import re

from partdiff.formats.dumps.size_caps import DumpError
from partdiff.formats.dumps.text import syntax
from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.names import Names
from partdiff.formats.dumps.text.syntax import UNKNOWN, Expr

STATEMENT = re.compile(r"%([0-9]+)\s*=")
_BINDER = re.compile(r"(let|free_var)\s+(?=%)")
_END = re.compile(r"\}(?![^\n{}]{0,2000};)|\bdef\s+@|\bGlobalVar\(|\Z")
"""Of a block. A brace with a semicolon after it ends an inner function instead."""
_RESUMPTION = re.compile(
    rf"{_END.pattern}|%[0-9]+\s*="
    r"|^[ \t]*+(?:[a-z@][\w.]*+\((?=%|meta)|\(%|%[0-9.]+\s*\}|free_var)",
    re.MULTILINE,
)
_NO_WORK = (syntax.FunctionDef, syntax.Global, syntax.Var)
_NO_RESULT = f"the result {syntax.NOT_SHOWN}"


class Blocks(abc.ABC):
    _cursor: Cursor
    _names: Names

    @abc.abstractmethod
    def _expression(self) -> Expr: ...

    @abc.abstractmethod
    def _variable(self) -> syntax.Var: ...

    def block(self) -> Expr:
        """An expression with the statements before it, within a line that must be whole."""
        scopes: list[tuple[Expr, Expr]] = []
        while self._statement(scopes):
            pass
        return _scoped(self._expression(), scopes)

    def lines(self, returns: syntax.Type = UNKNOWN, *, braced: bool = False) -> Expr:
        """Such a block, in which reading goes on at the first statement after a gap."""
        cursor = self._cursor
        scopes: list[tuple[Expr, Expr]] = []
        values: list[Expr] = []
        gaps, foreign, sure = len(cursor.gaps), self._names.foreign, None
        body: Expr | None = None
        while body is None:
            start, before, read = cursor.position, len(cursor.gaps), len(values)
            try:
                if value := self._statement(scopes):
                    values.append(value)
                else:
                    body = self._result(values, braced)
            except DumpError as error:
                cursor.note_gap(error)
                if self._ends_after_gap(start):
                    body = syntax.Missing(_NO_RESULT)
            if sure is None and len(cursor.gaps) > before:
                sure = read
        if len(cursor.gaps) == gaps:
            return _scoped(body, scopes)
        other_result = UNKNOWN not in (returns, body.type) and returns != body.type
        if braced and (other_result or self._names.foreign > foreign):
            # The gap took this function's end and the start of another, which may run elsewhere.
            values, body = values[:sure], syntax.Missing(_NO_RESULT)
        shown = [each for each in values if not isinstance(each, _NO_WORK)]
        return syntax.Gapped(parts=[*shown, _scoped(body, scopes)])

    def _result(self, values: list[Expr], braced: bool) -> Expr:
        result = self._expression()
        values.append(result)
        if braced:
            self._cursor.expect("}")
        return result

    def _ends_after_gap(self, start: int) -> bool:
        cursor = self._cursor
        found = _END.match(cursor.text, start) or _RESUMPTION.search(cursor.text, start + 1)
        assert found is not None
        cursor.move(found.start())
        if not _END.match(cursor.text, cursor.position):
            return False
        if cursor.position == len(cursor.text) and "}" not in cursor.text[start:]:
            cursor.gaps[-1] = cursor.error("the text is cut short")
        cursor.accept("}")
        return True

    def _statement(self, scopes: list[tuple[Expr, Expr]]) -> Expr | None:
        """Its value, if one is at the cursor. Adds a local function and its name to `scopes`."""
        cursor = self._cursor
        if statement := cursor.match(STATEMENT):
            value = self._expression()
            self._names.bind(statement[1], value)
        elif binder := cursor.match(_BINDER):
            var = self._variable()
            if binder[1] == "free_var":
                cursor.accept(";")
                return var
            cursor.expect("=")
            value = self._expression()
            if isinstance(value, syntax.FunctionDef):
                scopes.append((var, value))
            else:
                value.type = var.type if value.type == UNKNOWN else value.type
                self._names.bind(var.name, value)
        else:
            return None
        if not cursor.accept(";"):
            cursor.note_gap(cursor.unexpected("';'"))
        return value


def _scoped(body: Expr, scopes: list[tuple[Expr, Expr]]) -> Expr:
    for var, function in reversed(scopes):
        body = syntax.Opaque([var], parts=[function, var, body], type=body.type)
    return body
