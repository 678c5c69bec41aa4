"""Edits a TFLite flatbuffer where it lies.

A flatbuffer's references point forward, so a field can be given new content by appending that
content to the buffer. Nothing moves, and the weights are not copied.
"""

from __future__ import annotations

import struct
from typing import Any, List, Sequence

TENSOR_SHAPE, TENSOR_NAME, TENSOR_SIGNATURE = 0, 3, 7
SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS = 1, 2, 3
MODEL_SUBGRAPHS = 2


def set_integers(buffer: bytearray, table: Any, field: int, values: Sequence[int]) -> None:
    _point(buffer, table, field, struct.pack(f"<I{len(values)}i", len(values), *values))


def set_text(buffer: bytearray, table: Any, field: int, text: str) -> None:
    encoded = text.encode()
    _point(buffer, table, field, struct.pack("<I", len(encoded)) + encoded + b"\0")


def keep_tables(buffer: bytearray, table: Any, field: int, kept: List[int]) -> None:
    """Leave only the entries `kept` in a vector of tables, in that order."""
    slot = _slot(table, field)
    if slot:
        start = table._tab.Indirect(slot) + 4
        targets = [table._tab.Indirect(start + 4 * index) for index in kept]
        offsets = [target - (start + 4 * index) for index, target in enumerate(targets)]
        struct.pack_into(f"<{len(kept) + 1}I", buffer, start - 4, len(kept), *offsets)


def _slot(table: Any, field: int) -> int:
    offset = table._tab.Offset(4 + 2 * field)
    return table._tab.Pos + offset if offset else 0


def _point(buffer: bytearray, table: Any, field: int, content: bytes) -> None:
    """A field that the file leaves out stays out."""
    slot = _slot(table, field)
    if slot:
        buffer += bytes(-len(buffer) % 4)
        struct.pack_into("<I", buffer, slot, len(buffer) - slot)
        buffer += content
