"""`--dim`: the axes that an ONNX file's inputs name, and the shapes that sizes for them give."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path

from partdiff.formats import wire

Axes = dict[str, list[int | str]]
"""For each input, the size or else the name of each axis. An unnamed open axis has ""."""

# The numbers of fields in onnx.proto.
_GRAPH, _INPUT, _NAME = 7, 11, 1
_TYPE, _TENSOR_TYPE, _SHAPE, _DIM = 2, 1, 2, 1
_DIM_VALUE, _DIM_PARAM = 1, 2


def input_axes(path: Path) -> Axes:
    """It reads no weights. A damaged file gives what can be read, and is refused by the import."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        whole = wire.Field(0, wire.BYTES, 0, len(data))
        return {
            _text(data, name): [
                _axis(data, dim) for dim in _within(data, each, _TYPE, _TENSOR_TYPE, _SHAPE, _DIM)
            ]
            for each in _within(data, whole, _GRAPH, _INPUT)
            for name in _within(data, each, _NAME)
        }


def names_in(axes: Axes) -> list[str]:
    names = (axis for shape in axes.values() for axis in shape if isinstance(axis, str) and axis)
    return list(dict.fromkeys(names))


def shapes_for(axes: Axes, sizes: Mapping[str, int]) -> dict[str, list[int | None]]:
    """Of each input that has one of these axes. An axis that is still open is None."""
    return {
        name: [axis if isinstance(axis, int) else sizes.get(axis) for axis in shape]
        for name, shape in axes.items()
        if any(axis in sizes for axis in shape)
    }


def _within(data: mmap.mmap, message: wire.Field, *path: int) -> Iterator[wire.Field]:
    """The messages that a path of field numbers leads to."""
    for field in wire.fields(data, message.start, message.end):
        if field.number == path[0] and field.kind == wire.BYTES:
            yield from _within(data, field, *path[1:]) if path[1:] else [field]


def _axis(data: mmap.mmap, dim: wire.Field) -> int | str:
    for field in wire.fields(data, dim.start, dim.end):
        if (field.number, field.kind) == (_DIM_PARAM, wire.BYTES):
            return _text(data, field)
        # Exporters also write 0 and -1 for an open size, and -1 reads as a huge number.
        if field.number == _DIM_VALUE and 0 < (size := wire.varint(data, field.start)[0]) < 2**63:
            return size
    return ""


def _text(data: mmap.mmap, field: wire.Field) -> str:
    return data[field.start : field.end].decode(errors="replace")
