"""The content hash of a model, be it one file or a folder."""

from __future__ import annotations

import hashlib
from pathlib import Path


def digest(path: Path) -> str:
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = [f"{file.relative_to(path).as_posix()} {digest(file)}" for file in files]
        return hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
