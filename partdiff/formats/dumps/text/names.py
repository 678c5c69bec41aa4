"""Resolves `%name`. The printer does not quote names, and importers put anything in them."""

from __future__ import annotations

import re

from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.syntax import NOT_SHOWN, Expr, Missing, Var
from partdiff.formats.dumps.text.types import parse_type

_PLAIN = re.compile(r"%([^\s,;(){}]*)")
_TYPED = re.compile(r"%([^%={\n]{1,1000}?)(?=:\s|:Tensor\[|\s\{virtual_device)")
_NUMBER = re.compile(r"([0-9]+)(?:\.[0-9]+)*")
_REBOUND = "-malformed-ir"


class Names:
    """One flat table: a value is printed in the first scope that needs it, and used in others."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._bound: dict[str, Expr] = {}
        self._lengths: dict[str, set[int]] = {}
        """For names with spaces or punctuation, their lengths by their plain beginning."""
        self.foreign = 0
        """How often a variable was used that no signature declares."""

    def bind(self, name: str, expr: Expr) -> None:
        self._bound[name] = expr

    def declare(self) -> Var:
        cursor = self._cursor
        name = (cursor.match(_TYPED) or cursor.require(_PLAIN, "a variable"))[1]
        earlier = self._bound.get(name.removesuffix(_REBOUND)) if name.endswith(_REBOUND) else None
        var = earlier if isinstance(earlier, Var) else Var(name)
        if cursor.sees("{virtual_device"):
            cursor.skip_brackets()
        if cursor.accept(":"):
            var.type = parse_type(cursor)
        self.bind(var.name, var)
        plain = _PLAIN.match(f"%{name}")
        if plain and plain[1] != name:
            self._lengths.setdefault(plain[1], set()).add(len(name))
        return var

    def use(self) -> Expr:
        """The longest known name at the cursor; `%x.1` may be a name or a field of `%x`."""
        cursor = self._cursor
        start = cursor.position + 1
        plain = cursor.require(_PLAIN, "a variable")[1]
        lengths = sorted(self._lengths.get(plain, ()), reverse=True)
        longer = (cursor.text[start : start + length] for length in lengths)
        for name in (*longer, plain, plain.rpartition(".")[0]):
            if name in self._bound:
                cursor.move(start + len(name))
                return self._bound[name]
        number = _NUMBER.fullmatch(plain)
        name = number[1] if number else plain
        self.foreign += not number
        cursor.note_gap(cursor.error(f"{'%' + name[:60]!r} is used but never defined"))
        cursor.move(start + len(name))
        return self._bound.setdefault(name, Missing(f"%{name} {NOT_SHOWN}"))
