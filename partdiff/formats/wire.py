"""Skims protobuf and flatbuffer files, without their schemas and without reading their weights."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple

VARINT, BYTES = 0, 2


class Field(NamedTuple):
    number: int
    kind: int
    start: int
    end: int
    """Beyond the data, if that was cut short."""


def fields(data: mmap, start: int, end: int) -> Iterator[Field]:
    """A message's own fields. Bytes that are no protobuf end the list with field number 0."""
    while start < min(end, len(data)):
        tag, start = varint(data, start)
        number, kind = tag >> 3, tag & 7
        if kind == VARINT:
            stop = varint(data, start)[1]
        elif kind == BYTES:
            length, start = varint(data, start)
            stop = start + length
        else:
            stop = start + (8 if kind == 1 else 4)
        if kind not in (VARINT, BYTES, 1, 5) or number == 0:
            yield Field(0, kind, start, start)
            return
        yield Field(number, kind, start, stop)
        start = stop


def varint(data: mmap, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, start + count + 1
    return value, len(data) + 1


def is_whole_tflite(data: mmap) -> bool:
    """Whether the operator codes, subgraphs and weights of a TFLite model lie within the file."""

    def read(form: str, at: int) -> int:
        if at < 0:
            raise struct.error
        return int(struct.unpack_from(form, data, at)[0])

    def vector(table: int, field: int, width: int) -> range:
        layout = table - read("<i", table)
        read("<B", table + read("<H", layout + 2) - 1)
        offset = read("<H", layout + 4 + 2 * field) if 4 + 2 * field < read("<H", layout) else 0
        if not offset:
            return range(0)
        start = table + offset + read("<I", table + offset) + 4
        end = start + width * read("<I", start - 4)
        read("<B", end - 1)
        return range(start, end, width)

    try:
        model = read("<I", 0)
        # Each operator code's custom name, each subgraph's tensors and each buffer's data.
        for field, inner, width in ((1, 1, 1), (2, 0, 4), (4, 0, 1)):
            for slot in vector(model, field, 4)[:1_000_000]:
                vector(slot + read("<I", slot), inner, width)
    except struct.error:
        return False
    return True
