"""Bytes to text, however an editor or a shell saved them."""

from __future__ import annotations

import codecs
import re

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}m")
_SAMPLE = 4096


def as_text(data: bytes) -> str | None:
    """None for binary data. `data` may end in the middle of a character."""
    encoding = _encoding(data[:_SAMPLE])
    if _BINARY.search(data[:_SAMPLE].decode(encoding, errors="replace")):
        return None
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8" else encoding, errors="replace")
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _encoding(sample: bytes) -> str:
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    for zeros, encoding in ((sample[1::2], "utf-16-le"), (sample[::2], "utf-16-be")):
        if zeros.count(0) > 0.9 * len(zeros):
            return encoding
    return "utf-8"
