"""Reads dumps of partitioned modules into Snapshots, without TVM."""

from __future__ import annotations

from pathlib import Path

from partdiff.errors import PartdiffError
from partdiff.snapshot import Snapshot

__all__ = ["read_dump", "recognise"]


def recognise(path: Path) -> str | None:
    """The format of a dump, "relay-text" or "graph-json"; None for anything else."""
    return None


def read_dump(path: Path, format: str) -> Snapshot:
    raise PartdiffError(f"{path}: no reader for {format}. Pass the model itself.")
