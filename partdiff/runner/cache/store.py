"""The cache's folder: one file for each entry, bounded in size.

An entry appears by a rename and carries a checksum, so runs need no lock: a reader sees a whole
entry or none. Trouble with the folder is only ever a miss.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
import zlib
from pathlib import Path

from partdiff.errors import PartdiffError

DEFAULT_MEGABYTES = 2048
_ABANDONED_SECONDS = 3600
_WITH_CHECKSUM = 31  # zlib's number for the gzip format
# PARTDIFF_CACHE may name a folder that holds other things. Only files named like ours are ours.
_OURS = re.compile(r"[0-9a-f]{64}\.(result|import)(\.\w+\.tmp)?")


def folder() -> Path:
    if chosen := chosen_folder("PARTDIFF_CACHE"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_path("partdiff")


def chosen_folder(variable: str) -> Path | None:
    if not (text := os.environ.get(variable)):
        return None
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise PartdiffError(
            f"{variable} cannot be '{text}': there is no such home folder. Give a full path."
        ) from None


def require_usable() -> None:
    """For the commands that are about the cache. A run just goes without it."""
    try:
        _make_folder()
    except OSError as error:
        raise PartdiffError(
            f"{folder()}: cannot hold the cache: {error.strerror}. "
            "Point PARTDIFF_CACHE at a folder that you can write to."
        ) from None


def limit() -> int:
    """The most bytes that the entries may take."""
    text = os.environ.get("PARTDIFF_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,12}", text):
        raise PartdiffError(f"PARTDIFF_CACHE_MB cannot be '{text}'. Give a whole number.")
    return int(text) << 20


def entries() -> Path:
    return folder() / "entries"


def read(key: str) -> bytes:
    """Empty if the entry is missing or damaged."""
    path = entries() / f"{key}.result"
    try:
        data = zlib.decompress(path.read_bytes(), _WITH_CHECKSUM)
    except (OSError, zlib.error):
        return b""
    _mark_used(path)
    return data


def write(key: str, data: bytes) -> None:
    path = entries() / f"{key}.result"
    temporary = path.with_name(f"{path.name}.{os.urandom(8).hex()}.tmp")
    with contextlib.suppress(OSError):
        _make_folder()
        try:
            temporary.write_bytes(zlib.compress(data, 1, _WITH_CHECKSUM))
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def reserve(key: str) -> str:
    """The path of an imported module, which the worker itself reads and writes."""
    path = entries() / f"{key}.import"
    with contextlib.suppress(OSError):
        _make_folder()
    _mark_used(path)
    return str(path)


def usage() -> tuple[int, int]:
    """The number of entries, and their size in bytes."""
    files = _files()
    complete = [name for name in files if not name.endswith(".tmp")]
    return len(complete), sum(status.st_size for status in files.values())


def clear() -> None:
    """Remove every entry. The environments in `envs/` stay."""
    for name in _files():
        path = entries() / name
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise PartdiffError(
                f"{path}: cannot be removed: {error.strerror}. Check the folder's permissions."
            ) from None


def evict() -> None:
    """Remove what killed runs left half written, then the entries that were used longest ago."""
    files = _files()
    most = limit()
    excess = sum(status.st_size for status in files.values()) - most
    # An entry that could never fit goes first, or it would push all the others out before it.
    for name in sorted(files, key=lambda n: (files[n].st_size <= most, files[n].st_mtime_ns)):
        status = files[name]
        abandoned = name.endswith(".tmp") and time.time() - status.st_mtime > _ABANDONED_SECONDS
        if excess > 0 or abandoned:
            with contextlib.suppress(OSError):
                (entries() / name).unlink(missing_ok=True)
                excess -= status.st_size


def _make_folder() -> None:
    """Private, since the entries hold the weights of the user's models."""
    entries().mkdir(mode=0o700, parents=True, exist_ok=True)


def _mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def _files() -> dict[str, os.stat_result]:
    """By name. They are listed after each result, and a `Path` for each of thousands is slow."""
    found = {}
    with contextlib.suppress(OSError), os.scandir(entries()) as listing:
        for entry in listing:
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:  # another run may have just removed it
                continue
            if _OURS.fullmatch(entry.name) and stat.S_ISREG(status.st_mode):
                found[entry.name] = status
    return found
