"""Scalars and the values of attributes."""

from __future__ import annotations

import math
import re
from typing import Any

from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.metadata import MISSING, Metadata
from partdiff.formats.dumps.text.syntax import Constant
from partdiff.snapshot import Tensor

META = re.compile(r"meta\s*\[([\w.]+)\]\s*\[([0-9]{1,9})\]")
_SCALAR = re.compile(
    r"(?:(True|False)|(-?(?:inf|nan|[0-9]{1,30}(?:\.[0-9]{0,30})?(?:e[-+]?[0-9]{1,3})?))"
    r"(f16|f32|f64|f|i16|i32|i64)?)(?!\w)"
)
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"|\'([^\'\n]*)\'')
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_WORD = re.compile(r"[\w.]+|\?")


def parse_scalar(cursor: Cursor) -> Constant | None:
    found = cursor.match(_SCALAR)
    if found is None:
        return None
    value, dtype = _scalar(found)
    known = None if isinstance(value, str) else float(f"{value:.7g}")
    return Constant(known, found[0], type=Tensor((), dtype))


def parse_value(cursor: Cursor, metadata: Metadata) -> Any:
    """A value as the worker would record it, or MISSING if the text does not give it."""
    if found := cursor.match(_SCALAR):
        return _scalar(found)[0]
    if found := cursor.match(_STRING):
        return _ESCAPE.sub(_unescape, (found[1] or found[2] or "").encode()).decode(
            errors="replace"
        )
    if cursor.accept("["):
        with cursor:
            values = [parse_value(cursor, metadata) for _ in cursor.items("]")]
        return MISSING if MISSING in values else values
    if found := cursor.match(META):
        return metadata.value(found[1], int(found[2]))
    word = "" if cursor.sees("{") else cursor.require(_WORD, "a value")[0]
    if cursor.sees("(") or cursor.sees("{"):
        cursor.skip_brackets()
        return word or MISSING
    return None if word in ("None", "nullptr") else word


def _scalar(found: re.Match[str]) -> tuple[float | str, str]:
    truth, digits, suffix = found.groups("")
    if truth:
        return int(truth == "True"), "bool"
    if not suffix.startswith("f") and digits.lstrip("-").isdigit():
        return int(digits), f"int{suffix[1:] or 32}"
    value = float(digits)
    dtype = f"float{suffix[1:] or 32}" if suffix else "float64"
    return (value if math.isfinite(value) else str(value)), dtype


def _unescape(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)]) if escape[1] else _ESCAPED.get(escape[2], escape[2])
