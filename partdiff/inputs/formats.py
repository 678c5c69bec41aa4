"""Recognises a file by its content."""

from __future__ import annotations

from pathlib import Path

from partdiff.errors import PartdiffError

SNAPSHOT = "snapshot"
RELAY_TEXT = "relay-text"
GRAPH_JSON = "graph-json"


def detect(path: Path) -> str:
    """One of the constants above, or the `format` of a ModelRequest."""
    if not path.exists():
        raise PartdiffError(f"{path}: no such file. Check the path.")
    if path.is_file() and b'"partdiff_snapshot"' in path.read_bytes()[:64]:
        return SNAPSHOT
    return {".onnx": "onnx", ".pb": "graphdef", ".tflite": "tflite"}[path.suffix]
