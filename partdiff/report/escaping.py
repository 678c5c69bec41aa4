"""Keeps users' text from steering a terminal or a CI job."""

from __future__ import annotations

import re
import unicodedata

JSON, XML, _PYTHON = "\\u{:04x}", "&#{};", "\\x{:02x}"
CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
"""Messages mark code with backticks. Splitting leaves it at the odd positions."""
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp", "Cn")
# GitHub obeys "::" at the start of a trimmed line, and "##[" anywhere. Azure obeys "##vso[".
_COMMAND = re.compile(r"(^[^\S\n]*(?=::)|##(?:vso)?(?=\[))(.)", re.MULTILINE)


def visible(text: str, keep: str = "") -> str:
    """Control and direction characters as escapes."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _INVISIBLE and c not in keep else c
        for c in text
    )


def without_commands(text: str, escape: str = _PYTHON) -> str:
    """One character of each workflow command is written as the format's own `escape`."""
    return _COMMAND.sub(lambda found: found[1] + escape.format(ord(found[2])), text)


def printable(text: str, keep: str = "") -> str:
    return without_commands(visible(text, keep))
