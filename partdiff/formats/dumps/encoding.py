"""Bytes to text, however an editor or a shell saved them."""

from __future__ import annotations

import math
import re

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_TEXT = re.compile(r"(?=.*[ -~])[^\x00-\x08\x0e-\x1a\x1c-\x1f]*|", re.DOTALL)
# What cp1252 makes of GBK, EUC-KR, cp1251 or Shift JIS, and no Western word is.
_GARBLED = re.compile(r"[\xa1-\xff]{4}|[\u0192\u201a].[\u0192\u201a]")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}m")


def as_text(data: bytes) -> str | None:
    """None for binary data. In any other encoding, U+FFFD stands for what is not ASCII."""
    # The library's own ranking takes some UTF-8, such as "créée", for UTF-16, so ours decides.
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    readings = [
        str(each)
        for each in sorted(found, key=lambda each: _ENCODINGS.index(each.encoding))
        if each.encoding != "cp1252" or not _GARBLED.search(str(each))
    ]
    for text in (*readings, data.decode(errors="replace")):
        if _TEXT.fullmatch(text[:4096]):
            return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return None
