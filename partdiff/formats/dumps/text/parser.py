"""Parses functions and expressions. Sequences are loops; only nesting recurses."""

from __future__ import annotations

import re
from typing import Any

from partdiff.formats.dumps.text import syntax
from partdiff.formats.dumps.text.blocks import Blocks
from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.literals import META, parse_scalar, parse_value
from partdiff.formats.dumps.text.metadata import MISSING, Metadata
from partdiff.formats.dumps.text.names import Names
from partdiff.formats.dumps.text.syntax import UNKNOWN, Expr
from partdiff.formats.dumps.text.types import Comments, parse_type

_KEY = re.compile(r"([A-Za-z_][\w.]*+)\s*=")
_WORD = re.compile(r"[A-Za-z_][\w.]*\??")
_GLOBAL = re.compile(r"@([^\s,;(){}\[\]]+)")
_FIELD = re.compile(r"\.([0-9]{1,9})")
_REFERENCES = ("ref", "ref_read", "ref_write")


class Parser(Blocks):
    def __init__(self, cursor: Cursor, metadata: Metadata) -> None:
        self.constructors: set[str] = set(_REFERENCES)
        self._cursor = cursor
        self._metadata = metadata
        self._comments = Comments(cursor)
        self.restart()

    def restart(self) -> None:
        """A function that was printed on its own numbers its values and constants from zero."""
        self._names = Names(self._cursor)
        self._constants: dict[int, Expr] = {}

    def function(self) -> syntax.FunctionDef:
        cursor = self._cursor
        if cursor.sees("["):
            cursor.skip_brackets()
        cursor.expect("(")
        function = syntax.FunctionDef({})
        for _ in cursor.items(")"):
            if key := cursor.match(_KEY):
                function.attrs[key[1]] = parse_value(cursor, self._metadata)
            else:
                function.parts.append(self._variable())
        if cursor.accept("->"):
            function.returns = parse_type(cursor)
        function.parts.append(self._braces(function.returns))
        return function

    def _braces(self, returns: syntax.Type = UNKNOWN) -> Expr:
        with self._cursor:
            self._cursor.expect("{")
            return self.lines(returns, braced=True)

    def _variable(self) -> syntax.Var:
        var = self._names.declare()
        self._comments.annotate(var)
        return var

    def _expression(self) -> Expr:
        cursor = self._cursor
        with cursor:
            expr = self._primary()
            while True:
                self._comments.annotate(expr)
                if field := cursor.match(_FIELD):
                    expr = syntax.Item(int(field[1]), parts=[expr])
                elif cursor.accept("("):
                    parts = [expr, *self._arguments()[0]]
                    unknown = isinstance(expr, syntax.Missing)
                    expr = syntax.Gapped(parts=parts[::-1]) if unknown else syntax.Call(parts=parts)
                else:
                    return expr

    def _primary(self) -> Expr:
        cursor = self._cursor
        if cursor.sees("%"):
            return self._names.use()
        if found := cursor.match(META):
            return self._meta(found[1], int(found[2]))
        if found := cursor.match(_GLOBAL):
            return syntax.Global(found[1])
        if cursor.accept("("):
            return self._parenthesised()
        if scalar := parse_scalar(cursor):
            return scalar
        word = cursor.require(_WORD, "an expression")[0]
        if word == "fn":
            return self.function()
        if word == "if":
            return self._branches()
        if word in ("match", "match?"):
            return self._match()
        if not cursor.accept("("):
            if word not in self.constructors and not word[0].isupper():
                raise cursor.unexpected(f"the arguments of {word[:60]}")
            return syntax.Call(parts=[syntax.Opaque()])
        arguments, attrs = self._arguments()
        if word in self.constructors:
            return syntax.Call(parts=[syntax.Opaque(), *arguments])
        return syntax.Primitive(word, attrs, parts=arguments)

    def _arguments(self) -> tuple[list[Expr], dict[str, Any]]:
        cursor = self._cursor
        arguments, attrs = [], {}
        for _ in cursor.items(")"):
            if key := cursor.match(_KEY):
                attrs[key[1]] = parse_value(cursor, self._metadata)
            elif cursor.sees("meta[relay.attrs."):
                meta = cursor.require(META, "a reference to the metadata")
                attrs |= {"*": MISSING, **self._metadata.strings(meta[1], int(meta[2]))}
            else:
                arguments.append(self._expression())
        return arguments, attrs

    def _meta(self, kind: str, index: int) -> Expr:
        if kind != "relay.Constant":
            return syntax.Opaque()
        if index not in self._constants:
            self._constants[index] = self._metadata.constant(index)
        return self._constants[index]

    def _parenthesised(self) -> Expr:
        cursor = self._cursor
        if cursor.accept(")"):
            return syntax.Tuple()
        first = self.block()
        if cursor.accept(")"):
            return first
        cursor.expect(",")
        return syntax.Tuple(parts=[first, *[self._expression() for _ in cursor.items(")")]])

    def _branches(self) -> Expr:
        self._cursor.expect("(")
        condition = self._expression()
        self._cursor.expect(")")
        taken = self._braces()
        self._cursor.expect("else")
        other = self._braces()
        kind = taken.type if taken.type == other.type else UNKNOWN
        return syntax.If(parts=[condition, taken, other], type=kind)

    def _match(self) -> Expr:
        cursor = self._cursor
        cursor.expect("(")
        match = syntax.Opaque(parts=[self._expression()])
        cursor.expect(")")
        cursor.expect("{")
        for _ in cursor.items("}"):
            self._pattern(match.binds)
            cursor.expect("=>")
            match.parts.append(self._braces() if cursor.sees("{") else self.block())
        return match

    def _pattern(self, binds: list[Expr]) -> None:
        cursor = self._cursor
        if cursor.sees("%"):
            binds.append(self._variable())
            return
        if not cursor.sees("("):
            cursor.require(_WORD, "a pattern")
        if cursor.accept("("):
            with cursor:
                for _ in cursor.items(")"):
                    self._pattern(binds)
