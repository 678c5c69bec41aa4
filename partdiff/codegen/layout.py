"""Lays generated code out in lines. A user's text enters only through `repr` or `comment`."""

from __future__ import annotations

import re
import textwrap
from typing import Iterable, List, Sequence

WIDTH = 100
INDENT = "    "
_TOKENS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#.*|[][(){}]|, | and | \| """)


def comment(text: str, indent: str = "") -> List[str]:
    """The text as comment lines. They fit after `indent`. Nothing in it can end a line."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    room = WIDTH - len(f"{indent}# ")
    return [f"# {line}" for line in textwrap.wrap(shown, room, break_on_hyphens=False)]


def indented(lines: Iterable[str]) -> List[str]:
    return [INDENT + line if line else "" for line in lines]


def function(signature: str, body: Sequence[str]) -> str:
    """A top-level function, with its long lines broken."""
    lines = [f"def {signature}:"]
    for line in indented(body):
        lines += wrapped(line)
    return "\n".join(lines)


def call(name: str, *arguments: str, **keywords: object) -> str:
    """The text of a call. The arguments are code, and the keywords are values."""
    named = [f"{key}={value!r}" for key, value in keywords.items()]
    return f"{name}({', '.join([*arguments, *named])})"


def wrapped(line: str) -> List[str]:
    """One statement, broken inside its brackets where it is too long."""
    margin = " " * (len(line) - len(line.lstrip()))
    # The rest of a condition must not line up with the block below it.
    margin += INDENT * (2 if line.endswith(":") else 1)
    breaks, depth = [], 0
    for token in _TOKENS.finditer(line):
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
        elif depth and token[0] == ", ":
            breaks.append((token.end() - 1, depth))
        elif depth and token[0] in (" and ", " | "):
            breaks.append((token.start(), depth))

    lines: List[str] = []
    start, prefix = 0, ""
    while len(prefix) + len(line) - start > WIDTH:
        fitting = [(at, depth) for at, depth in breaks if 0 < at - start <= WIDTH - len(prefix)]
        if not fitting:
            break
        # The last break among those in the fewest brackets.
        end, _ = min(reversed(fitting), key=lambda each: each[1])
        lines.append(prefix + line[start:end])
        start, prefix = end + 1, margin
    return [*lines, prefix + line[start:]]
