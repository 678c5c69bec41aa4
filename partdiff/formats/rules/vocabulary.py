"""The names that stock TVM 0.19 knows, so that a misspelt one is listed with the other mistakes.

They never refuse a file on their own: the worker asks the TVM that runs.
"""

from __future__ import annotations

from importlib import resources

from partdiff.errors import did_you_mean

_TEXT = (resources.files(__package__) / "relay_names.txt").read_text("utf-8")
_ROWS = [line.split() for line in _TEXT.splitlines() if not line.startswith("#")]

PASSES = _ROWS[0]
OPERATORS = {op: attributes for op, *attributes in _ROWS[1:]}
NAMESPACES = {op.rpartition(".")[0] for op in OPERATORS} - {""} - set(OPERATORS)


def attribute_doubt(op: str, name: str) -> str:
    known = OPERATORS.get(op)
    if not known or name in known:
        return ""
    return f"{op} has no attribute '{name}'. {did_you_mean(name, known)}"
