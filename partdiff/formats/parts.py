"""The files that make up a model, as far as they can be told without importing it."""

from __future__ import annotations

import mmap
import os
import re
from pathlib import Path

# ONNX's entry for external data: the key, then a tag and the length of the value.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")
_OF_SAVED_MODEL = ("*.pb", "*.pbtxt", "variables/*", "assets/*", "assets.extra/*")


def parts(model: Path) -> list[Path]:
    """The path itself, and the rest of its SavedModel or its external weights."""
    try:
        if model.is_dir() or model.stem == "saved_model":
            folder = model if model.is_dir() else model.parent
            return [model, *(file for pattern in _OF_SAVED_MODEL for file in folder.glob(pattern))]
        names = _external_data(model) if model.is_file() else set()
        return [model, *(each.parent / name for each in (model, model.resolve()) for name in names)]
    except (OSError, ValueError):  # opening the model will say what is wrong
        return [model]


def _external_data(model: Path) -> set[str]:
    names = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for found in _LOCATION.finditer(data):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
            names.add(os.fsdecode(data[found.end() : found.end() + length]))
    return names
