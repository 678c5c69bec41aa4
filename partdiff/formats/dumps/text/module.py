"""Finds the definitions in a text, and passes over the prose and log lines around them."""

from __future__ import annotations

import re

from partdiff.formats.dumps.size_caps import DumpError, check_nodes
from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.metadata import Metadata
from partdiff.formats.dumps.text.parser import STATEMENT, Parser
from partdiff.formats.dumps.text.syntax import Function

DEFINITION = re.compile(
    r"\bdef\s+@(?P<defined>[^\s(\[]{1,1000}+)(?=\s*[(\[])"
    r'|\bGlobalVar\("?(?P<key>[^\s"()]{1,1000}+)"?\)\s*:\s*fn\b'
    r"|^[ \t`]*+(?:fn(?=\s*\(\s*%)|(?P<expression>(?=free_var\s+%)))"
    r"|^type\s+\w+(?:\[[\w, ]*\])?\s*\{(?P<constructors>[^{}]*+)\}",
    re.MULTILINE,
)
_CONSTRUCTOR = re.compile(r"^[ \t]*+(\w+)", re.MULTILINE)
_STRAY = re.compile(r"%[0-9]+ = [\w.@%]+\(")


class SeveralModulesError(DumpError):
    advice = "Keep only the partitioned module in the file."


def parse_module(text: str, metadata: Metadata) -> dict[str, Function]:
    check_nodes(sum(1 for _ in STATEMENT.finditer(text)))
    cursor = Cursor(text)
    parser = Parser(cursor, metadata)
    functions: dict[str, Function] = {}
    end = 0
    while found := DEFINITION.search(text, end):
        _check_skipped(cursor, end, found.start())
        cursor.move(found.end())
        if found["constructors"] is not None:
            parser.constructors.update(_CONSTRUCTOR.findall(found["constructors"]))
        else:
            if not found["defined"]:
                parser.restart()
            bare = found["expression"] is not None
            function = Function({}, parts=[parser.block()]) if bare else parser.function()
            name = found["defined"] or found["key"] or _name(function, len(functions))
            if functions.setdefault(name, function) is not function:
                raise SeveralModulesError(f"it defines {'@' + name[:60]!r} twice")
        # The cursor has passed the space after the definition, where the next one's line starts.
        end = max(found.end(), text.rfind("\n", found.end(), cursor.position) + 1)
        end = end if text[end : cursor.position].isspace() else cursor.position
    _check_skipped(cursor, end, len(text))
    if not functions:
        raise DumpError("it defines no function")
    return functions


def _check_skipped(cursor: Cursor, start: int, end: int) -> None:
    if stray := _STRAY.search(cursor.text, start, end):
        cursor.move(stray.start())
        raise cursor.error("an operator stands outside any function, so a part is missing")


def _name(function: Function, position: int) -> str:
    if "Compiler" not in function.attrs:
        return "main"
    symbol = function.attrs.get("global_symbol")
    return symbol if isinstance(symbol, str) else f"region_{position}"
