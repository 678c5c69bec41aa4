"""Writing files so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import sys
from pathlib import Path

from partdiff.errors import PartdiffError


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        if descriptor := _standard_stream(path):
            sys.stdout.flush()
            # Opening it anew would give a position of its own, and later text would land on this.
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        elif is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None


def require_writable(path: Path) -> None:
    """Fail before a long run rather than after it."""
    try:
        target = path if _status(path) else path.resolve().parent
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None
    if path.is_dir():
        raise _unwritable(path, "it is a folder")
    if not target.exists():
        raise _unwritable(path, f"the folder {target} does not exist")
    if not (_standard_stream(path) or os.access(target, os.W_OK)):
        raise _unwritable(path, "permission denied")


def is_stream(path: Path) -> bool:
    """A device, a pipe, or a descriptor such as /dev/fd/3: written to, and never replaced."""
    if _status(path) is None:
        return False
    while not re.fullmatch(r"/(dev|proc/.+)/fd", str(path.parent.resolve())):
        if not path.is_symlink():
            return not path.is_file()
        path = path.parent / path.readlink()
    return True


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise PartdiffError(
            "the working folder has been deleted. Change to one that exists."
        ) from None


def _status(path: Path) -> os.stat_result | None:
    """Unlike `exists`, this raises for a loop of links."""
    with contextlib.suppress(FileNotFoundError):
        return path.stat()
    return None


def _standard_stream(path: Path) -> int | None:
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".partdiff-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _unwritable(path: Path, cause: str) -> PartdiffError:
    return PartdiffError(f"{path}: cannot write this file: {cause}. Choose another path.")
