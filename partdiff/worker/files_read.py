"""Which files this process has drawn on, so that a cached result can tell when it is stale."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any, Iterator, List, Set, Tuple

_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
_NOT_CONTENT = ("/proc/", "/sys/", "/dev/", str(Path(__file__).parent.parent) + os.sep)

_opened: Set[str] = set()
_reported: Set[str] = set()
_watching = False


def watch_opens() -> None:
    """From now on, note what Python opens for reading. A user's code may read any file."""
    global _watching
    if not _watching:
        _watching = True
        sys.addaudithook(_note_open)


def news() -> List[str]:
    """The modules, libraries and opened files that no earlier call has listed."""
    found = {*_modules(), *_libraries(), *_opened} - _reported
    _reported.update(found)
    return sorted(filter(_matters, (os.path.abspath(path) for path in found)))  # noqa: PTH100


def search_path() -> List[str]:
    """The folders in which a package could come to be installed."""
    return [folder for folder in sys.path if folder and _matters(folder + os.sep)]


def _matters(path: str) -> bool:
    standard = path.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in path
    return not (standard or path.startswith(_NOT_CONTENT) or "__pycache__" in path)


def _modules() -> Iterator[str]:
    for module in list(sys.modules.values()):
        with contextlib.suppress(AttributeError, TypeError):
            # Not `module.__file__`, which would wake a lazy module.
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(path, str):
                yield path


def _libraries() -> Iterator[str]:
    with contextlib.suppress(OSError):
        for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
            _, slash, path = line.partition("/")
            if ".so" in path:
                yield slash + path


def _note_open(event: str, arguments: Tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if isinstance(path, (str, bytes, os.PathLike)) and not flags & (os.O_WRONLY | os.O_CREAT):
            with contextlib.suppress(OSError):
                if not os.path.isdir(path):  # noqa: PTH112
                    _opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
