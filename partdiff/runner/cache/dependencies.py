"""The files behind a result, and a hash of their state by which it is known to be still good."""

from __future__ import annotations

import functools
import hashlib
import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from partdiff.formats.digest import digest
from partdiff.protocol.events import Depends, Event, Loaded, Read

_IMPORTABLE = (".py", ".so", ".pth", ".dist-info", ".egg-info", ".egg-link", ".egg")


@dataclass
class Dependencies:
    folders: list[str] = field(default_factory=list)
    """The worker's search path, known by the packages that each folder offers."""
    installed: list[str] = field(default_factory=list)
    """Files of TVM and other packages. They are many, so they are known by size and time."""
    own: list[str] = field(default_factory=list)
    """The user's files, known by content."""
    beside_model: bool = False
    """Some were found from where the model lies, so a copy elsewhere would find others."""

    @classmethod
    def reported(cls, events: Iterable[Event]) -> Dependencies:
        found = cls()
        for event in events:
            if isinstance(event, Loaded):
                found.folders += event.folders
                found.installed += event.paths
            elif isinstance(event, Read):
                for path in event.paths:
                    (found.installed if _is_installed(path) else found.own).append(path)
            elif isinstance(event, Depends):
                found.own.append(event.path)
                found.beside_model = True
        return found

    def joined(self, other: Dependencies) -> Dependencies:
        return Dependencies(
            sorted({*self.folders, *other.folders}),
            sorted({*self.installed, *other.installed}),
            sorted({*self.own, *other.own}),
            self.beside_model or other.beside_model,
        )


class Inspector:
    """Looks at each installed file once in a run, and reads an unchanged file only once."""

    def __init__(self) -> None:
        self._digests: dict[tuple[str, str], str] = {}
        # What changes after that look leaves an entry with an old state, which is only a miss.
        self._signature = functools.cache(signature)

    def state(self, dependencies: Dependencies) -> str:
        parts = [
            *map(_packages, dependencies.folders),
            *map(self._signature, dependencies.installed),
            *map(self._content, dependencies.own),
        ]
        return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()

    def _content(self, path: str) -> str:
        try:
            mode = Path(path).stat().st_mode
            if stat.S_ISDIR(mode):
                return digest(Path(path))
            if not stat.S_ISREG(mode):  # a pipe, which never gives the same thing twice
                return os.urandom(16).hex()
            key = path, signature(path)
            if key not in self._digests:
                self._digests[key] = digest(Path(path))
            return self._digests[key]
        except (OSError, ValueError):
            return "unreadable"


def signature(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return "absent"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def changed_since(paths: Sequence[str], nanoseconds: int) -> bool:
    """Whether a worker that began then may have read something other than what is there now.

    This runs for each result, on more than a thousand files. `Path` would take most of the time.
    """
    times = [*map(_last_change, set(paths)), *map(_last_relinking, _with_parents(paths))]
    return max(times, default=0) > nanoseconds


def _last_change(path: str) -> int:
    """Of a file, or of a folder and all that it holds."""
    try:
        status = os.stat(path)  # noqa: PTH116
        inside = Path(path).rglob("*") if stat.S_ISDIR(status.st_mode) else ()
        return max([status.st_ctime_ns, *(file.stat().st_ctime_ns for file in inside)])
    except (OSError, ValueError):
        return 0


def _last_relinking(path: str) -> int:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return 0
    return status.st_ctime_ns if stat.S_ISLNK(status.st_mode) else 0


def _with_parents(paths: Sequence[str]) -> set[str]:
    found = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)  # noqa: PTH120
    return found


def _is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path or ".so" in Path(path).suffixes


def _packages(folder: str) -> str:
    try:
        offered = (e for e in Path(folder).iterdir() if e.suffix in _IMPORTABLE or _is_package(e))
        return " ".join(sorted(entry.name for entry in offered))
    except OSError:
        return signature(folder)


def _is_package(path: Path) -> bool:
    return os.path.isfile(f"{path}/__init__.py")  # noqa: PTH113
