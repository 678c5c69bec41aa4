"""Undoes what forums, mail and notebooks do to pasted text. Lost asterisks are the parser's."""

from __future__ import annotations

import re

_SUBSTITUTES = {
    "\u201c": '"',
    "\u201d": '"',
    "\u201e": '"',
    "\u2018": "'",
    "\u2019": "'",
    "\u2192": "->",
    "\u21d2": "=>",
    "\u2212": "-",
    "\u2013": "-",
    "\u00a0": " ",
    "\u200b": "",
    "\ufeff": "",
    "&quot;": '"',
    "&#34;": '"',
    "&#39;": "'",
    "&gt;": ">",
    "&lt;": "<",
    "&nbsp;": " ",
    "&amp;": "&",
}
_QUOTED_REPLY = re.compile(r"^(?:> ?)+", re.MULTILINE)
_LOGGED = re.compile(
    r'^([^\n%"{}]{0,300}?[^\s%"{}`,])[ \t]?(?:(?<=\W)|(?<=\s))'
    r"(?=free_var %[^\n]{0,1000}?(?:;|: (?:Tensor\[|\())|fn \(%|def @[^\s(]+\()",
    re.MULTILINE,
)


def restore(text: str) -> str:
    bare = text.strip()
    if bare.startswith("'") and bare.count("\n") == 0:  # a notebook shows a string's repr
        text = bare.strip("'").replace("\\n", "\n").replace("\\\\", "\\")
    for substitute, original in _SUBSTITUTES.items():
        text = text.replace(substitute, original)
    return _without_log_prefix(_QUOTED_REPLY.sub("", text))


def _without_log_prefix(text: str) -> str:
    """A logger puts it before the first line or before each, with other numbers each time."""
    found = _LOGGED.search(text)
    if found is None:
        return text
    prefix = re.sub(r"[0-9]+", "[0-9]+", re.escape(found[1]))
    return re.sub(f"^{prefix}", "", text, flags=re.MULTILINE)
