"""Which files this process has drawn on, so that none is overwritten and no result is stale."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any, Iterator, List, Set, Tuple

from partdiff.protocol.events import RanUserCode, Read
from partdiff.worker.process.journal import Journal

_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
_NOT_CONTENT = ("/proc/", "/sys/", "/dev/", str(Path(__file__).parents[2]) + os.sep)

_reported: Set[str] = set()


def watch_user_code(journal: Journal) -> None:
    """From now on, report at once what Python opens for reading, as the code may never return."""

    opened: Set[str] = set()

    def report(event: str, arguments: Tuple[Any, ...]) -> None:
        if event == "open":
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
                path = str(Path(os.fsdecode(name)).absolute())
                if path not in opened:
                    opened.add(path)
                    journal.send(Read([path]))

    journal.send(RanUserCode())
    sys.addaudithook(report)


def is_users(path: str) -> bool:
    return _matters(path) and "-packages" + os.sep not in path


def news() -> List[str]:
    """The modules and libraries that no earlier call has listed."""
    found = {*_modules(), *_libraries()} - _reported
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
