"""Where a worker may keep an imported model for other processes."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Protocol

from partdiff.protocol.events import Event


class ImportStore(Protocol):
    def offer_import(self) -> str:
        """The file from which the worker may load the module, or to which it may save it."""

    def keep_import(self, offered: str, events: list[Event]) -> None:
        """The import succeeded, and this is what the worker said."""


class ScratchStore:
    """In place of the cache, for one run, so that the other side need not import it again."""

    def __init__(self, wanted: bool) -> None:
        self._folder = tempfile.TemporaryDirectory() if wanted else None

    def offer_import(self) -> str:
        return str(Path(self._folder.name) / "import") if self._folder else ""

    def keep_import(self, offered: str, events: list[Event]) -> None:
        pass

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
