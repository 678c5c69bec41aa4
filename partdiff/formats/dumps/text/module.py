"""Finds the definitions in a text, and passes over the prose and log lines around them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from partdiff.formats.dumps.size_caps import DumpError, check_nodes
from partdiff.formats.dumps.text.blocks import STATEMENT
from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.metadata import Metadata
from partdiff.formats.dumps.text.parser import Parser
from partdiff.formats.dumps.text.syntax import FunctionDef

DEFINITION = re.compile(
    r"\bdef\s+@(?P<defined>[^\s(\[]{1,1000}+)(?=\s*[(\[])"
    r'|\bGlobalVar\("?(?P<key>[^\s"()]{1,1000}+)"?\)\s*:\s*fn\b'
    r"|^[ \t`]*+(?:fn(?=\s*\(\s*%)|(?P<expression>(?=free_var\s+%)))"
    r"|^type\s+\w+(?:\[[\w, ]*\])?\s*\{(?P<constructors>[^{}]*+)\}",
    re.MULTILINE,
)
CALL = re.compile(r"(?:%[0-9]+ = |^[ \t]*+)@\w+\(%", re.MULTILINE)
_CONSTRUCTOR = re.compile(r"^[ \t]*+(\w+)", re.MULTILINE)
_STRAY = re.compile(r"%[0-9]+ = [\w.@%]+\(")


class SeveralModulesError(DumpError):
    advice = "Keep only the partitioned module in the file."


@dataclass
class Module:
    functions: dict[str, FunctionDef] = field(default_factory=dict)
    partial: str = ""
    """Why this is not all of a module, if the text shows that."""
    is_function: bool = False
    """Printed on its own, so that what it calls is absent by design."""


def parse_module(text: str, metadata: Metadata) -> Module:
    check_nodes(sum(1 for _ in STATEMENT.finditer(text)))
    cursor = Cursor(text)
    parser = Parser(cursor, metadata)
    module = Module()
    strays = []
    end = 0
    while found := DEFINITION.search(text, end):
        strays += _strays(cursor, end, found.start())
        cursor.move(found.end())
        try:
            _define(module, parser, found)
        except SeveralModulesError:
            raise
        except DumpError as error:
            cursor.note_gap(error)
            cursor.move(found.end() + 1)
        # The cursor has passed the space after the definition, where the next one's line starts.
        end = max(found.end(), text.rfind("\n", found.end(), cursor.position) + 1)
        end = end if text[end : cursor.position].isspace() else cursor.position
    strays += _strays(cursor, end, len(text))
    # Nothing says where operators outside a function run, unless they call one, as only main does.
    start = next((start for start, stop in strays if CALL.search(text, start, stop)), None)
    if start is not None and "main" not in module.functions:
        cursor.move(start)
        parser.restart()
        module.functions["main"] = FunctionDef({}, parts=[parser.lines()])
    if not module.functions:
        raise next(iter(cursor.gaps), DumpError("it defines no function"))
    module.partial = str(cursor.gaps[0]) if cursor.gaps else module.partial
    return module


def _define(module: Module, parser: Parser, found: re.Match[str]) -> None:
    if found["constructors"] is not None:
        parser.constructors.update(_CONSTRUCTOR.findall(found["constructors"]))
        return
    if not found["defined"]:
        parser.restart()
    if found["expression"] is not None:
        function = FunctionDef({}, parts=[parser.lines()])
        module.partial = "it is an expression, which may be any part of a model"
    else:
        function = parser.function()
    name = found["defined"] or found["key"] or _name(function, len(module.functions))
    module.is_function |= name == "main" and not (found["defined"] or found["key"])
    if module.functions.setdefault(name, function) is not function:
        raise SeveralModulesError(f"it defines {'@' + name[:60]!r} twice")


def _strays(cursor: Cursor, start: int, end: int) -> list[tuple[int, int]]:
    stray = _STRAY.search(cursor.text, start, end)
    if stray is None:
        return []
    cursor.move(stray.start())
    cursor.note_gap(cursor.error("an operator stands outside any function"))
    return [(stray.start(), end)]


def _name(function: FunctionDef, position: int) -> str:
    if "Compiler" not in function.attrs:
        return "main"
    symbol = function.attrs.get("global_symbol")
    return symbol if isinstance(symbol, str) else f"region_{position}"
