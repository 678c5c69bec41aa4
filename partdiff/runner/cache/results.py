"""One model's entries in the cache: their keys, and the conditions under which they hold."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import secrets
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from partdiff.formats.digest import digest
from partdiff.protocol.events import Event, Learned, RanUserCode
from partdiff.protocol.requests import ModelRequest, Open, Request
from partdiff.runner.cache import store
from partdiff.runner.cache.dependencies import Dependencies, Inspector, changed_since, signature
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.overwrites import note_read
from partdiff.snapshot import ModelInfo
from partdiff.snapshot.codec import decode, encode

T = TypeVar("T")

_IMPORT = Open(ModelRequest("", ""), "")
_TELLING_VARIABLES = ("TVM_", "ORT_", "PYTHONPATH", "PYTHONHOME", "PYTHONOPTIMIZE", "LD_", "PX_")


@dataclass
class _CacheEntry:
    value: Any
    dependencies: Dependencies
    state: str
    place: str
    """Where the model must lie, if the value holds only there."""


class ModelCache:
    def __init__(self, model: ModelInfo, request: ModelRequest, interpreter: Interpreter) -> None:
        self._path = Path(request.path).absolute()
        self._request = request
        self._began = time.time_ns()
        self._signature = signature(request.path)
        self._inspector = Inspector()
        self._import_needs = Dependencies()
        self._limit = store.limit()
        variables = sorted(interpreter.environment().items())
        telling = [item for item in variables if item[0].startswith(_TELLING_VARIABLES)]
        places = [interpreter.python, *(p for _, value in telling for p in value.split(os.pathsep))]
        self._identity = [
            _own_stamp(),
            model.sha256 or digest(self._path),
            encode(replace(request, path="", stored_import="")),
            encode(interpreter),
            sys.executable,
            telling,
            # A relative path or a link may lead elsewhere by now.
            [os.path.realpath(place) for place in places if os.path.exists(place or ".")],  # noqa: PTH110
        ]

    def find(self, task: Request, kind: type[T]) -> T | None:
        entry = self._entry(task)
        try:
            return None if entry is None else decode(kind, entry.value)
        except ValueError:
            return None

    def keep(self, task: Request, value: Any, events: list[Event]) -> None:
        """`events` are all that the worker said, from its start to this result."""
        if any(isinstance(event, RanUserCode) for event in events):
            return
        needs = Dependencies.reported(events).joined(self._import_needs)
        ignored = (str(self._path), str(store.entries()))
        needs.own = [p for p in needs.own if p != ignored[0] and not p.startswith(ignored[1])]
        encoded = encode(value)
        names_model = json.dumps(self._path.name)[1:-1] in json.dumps(encoded)
        place = self._place() if needs.beside_model or names_model else ""
        entry = _CacheEntry(encoded, needs, self._inspector.state(needs), place)
        same_file = signature(str(self._path)) == self._signature
        if same_file and not changed_since(
            [str(self._path), *needs.own, *needs.installed], self._began
        ):
            store.write(self._key(task), json.dumps(encode(entry)).encode())
            store.evict()

    def offer_import(self) -> str:
        if self._request.stock or self._request.plugins or _size(self._path) * 2 > self._limit:
            return ""
        entry = self._entry(_IMPORT)
        if entry is None:
            return store.reserve(secrets.token_hex(32))
        # A worker that loads the module never sees the files that the import read.
        self._import_needs = entry.dependencies
        return store.reserve(entry.value[0])

    def keep_import(self, offered: str, events: list[Event]) -> None:
        if os.path.isfile(offered):  # noqa: PTH113
            # What the import said is replayed from that file, and it may name the model.
            mentions = [replace(e.part, imported=None) for e in events if isinstance(e, Learned)]
            self.keep(_IMPORT, [Path(offered).stem, *mentions], events)

    def _entry(self, task: Request) -> _CacheEntry | None:
        data = store.read(self._key(task))
        try:
            entry = decode(_CacheEntry, json.loads(data))
        except ValueError:
            return None
        needs = entry.dependencies
        if entry.place not in ("", self._place()) or entry.state != self._inspector.state(needs):
            return None
        note_read([*needs.own, *needs.installed])
        return entry

    def _key(self, task: Request) -> str:
        return hashlib.sha256(json.dumps([self._identity, task.packed()]).encode()).hexdigest()

    def _place(self) -> str:
        return json.dumps([self._request.path, str(self._path), str(self._path.resolve())])


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


@functools.cache
def _own_stamp() -> str:
    """partdiff's version is not enough, since its source may be edited in place."""
    package = Path(__file__).parent.parent.parent
    total = hashlib.sha256()
    for file in sorted(package.rglob("*.py"), key=str):
        total.update(os.fsencode(file.relative_to(package)) + b"\0" + file.read_bytes())
    return total.hexdigest()
