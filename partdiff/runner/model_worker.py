"""The worker that holds one model: started on first need, and again if it is lost."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from partdiff.errors import PartdiffError
from partdiff.files import working_folder
from partdiff.protocol.events import (
    Advice,
    Depends,
    Exited,
    Gone,
    Learned,
    Loaded,
    Opened,
    Progress,
    Read,
    Refused,
    Stage,
    Started,
    TimedOut,
)
from partdiff.protocol.requests import Close, ModelRequest, Open, Request
from partdiff.runner import pool
from partdiff.runner.cache.imports import ImportStore
from partdiff.runner.channel import Channel
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.overwrites import note_read
from partdiff.runner.process import Worker
from partdiff.runner.transcript import Transcript
from partdiff.snapshot import ModelInfo, Snapshot
from partdiff.version import __version__

_GRACE_SECONDS = 10.0
_START_SECONDS = 120.0
_log = logging.getLogger(__name__)


class CancelledError(Exception):
    """Another thread aborted the session."""


def _ignore(_: str) -> None:
    pass


@dataclass
class Listener:
    """One caller of a worker, with one task at a time."""

    progress: Callable[[str], None] = _ignore
    """Told what the worker is doing."""
    output: Callable[[str], None] = _ignore
    """Given what TVM and the frameworks print."""
    announce: Callable[[str], None] = _ignore
    """Given a line that the user should read without waiting for the report."""
    task: int | None = field(default=None, init=False)
    """The process that is working for it."""
    has_left: bool = field(default=False, init=False)

    def leave(self) -> None:
        """From another thread: stop its task, and start no more. The worker goes on."""
        self.has_left = True
        self.stop_task()

    def stop_task(self) -> None:
        if pid := self.task:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class ModelWorker:
    """Imports one model in a worker, and runs tasks on it. Several threads may ask at once."""

    def __init__(
        self, request: ModelRequest, interpreter: Interpreter, store: ImportStore, timeout: float
    ) -> None:
        self._request, self._interpreter, self._store = request, interpreter, store
        self._timeout = timeout
        self._folder = working_folder()
        self._worker: Worker | None = None
        self._import: Transcript | None = None
        self._aborted = False
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._worker is not None and self._import is not None

    def run(
        self, task: Request, seconds: float, listener: Listener, cpu_seconds: float = 0
    ) -> Transcript:
        """The events of the import, and then those of the task if the import succeeded."""
        with self._lock:
            if self._aborted or listener.has_left:
                raise CancelledError
            imported, worker = self._open(listener), self._worker
            if worker is None:
                return imported
            channel = worker.start(task, cpu_seconds)
        with contextlib.closing(channel):
            transcript = self._listen(channel, seconds, listener)
            ending = transcript.events[-1]
            if isinstance(ending, TimedOut):
                listener.stop_task()
                ending = self._listen(channel, _GRACE_SECONDS, listener, stopping=True).events[-1]
        listener.task = None
        if not isinstance(ending, Exited):
            with self._lock:
                discarded_meanwhile = self._worker is not worker
                if not discarded_meanwhile:
                    _log.info("%s: its worker is lost, and is discarded", self._request.path)
                    self._discard()
                    self._import = None
            if discarded_meanwhile and isinstance(transcript.events[-1], Gone):
                # Another thread's task took the worker down, which says nothing about this one.
                return self.run(task, seconds, listener, cpu_seconds)
        _raise_refusal(transcript)
        return Transcript(imported.events + transcript.events, transcript.output)

    def abort(self) -> None:
        """Safe from any thread. Callers that are waiting get `CancelledError`."""
        self._aborted = True
        if worker := self._worker:
            worker.kill()

    def close(self) -> None:
        """Ends the worker or, inside `keep_workers`, hands it back for the next model."""
        worker, self._worker = self._worker, None
        if worker is None:
            return
        if pool.is_keeping() and not self._aborted:
            worker.send(Close())
            if isinstance(next(worker.channel.events(_GRACE_SECONDS)), Exited):
                pool.release(worker)
                return
        worker.close()

    def _open(self, listener: Listener) -> Transcript:
        """The events of the import, which is done now unless a worker already has the model."""
        if self._import is None:
            listener.progress(f"loading {self._interpreter.compiler}")
            worker = self._worker = pool.acquire(self._interpreter)
            loaded = worker.loaded = worker.loaded or self._start(worker, listener)
            note_read(loaded.paths)
            stored = self._store.offer_import()
            model = dataclasses.replace(self._request, stored_import=stored)
            version = next(iter(loaded.versions.values()), "")
            _log.info("%s: importing into %s %s", model.path, self._interpreter.compiler, version)
            worker.send(Open(model, str(self._folder)))
            transcript = self._listen(worker.channel, self._timeout, listener)
            if transcript.last(Exited):
                self._worker = None
                pool.release(worker)
            elif not transcript.last(Opened):
                self._discard()
            _raise_refusal(transcript)
            transcript.events.append(loaded)
            if self._worker:
                self._store.keep_import(stored, transcript.events)
            versions = {"partdiff": __version__, **loaded.versions}
            transcript.events.append(Learned(Snapshot(ModelInfo("", ""), versions=versions)))
            self._import = transcript
        return self._import

    def _start(self, worker: Worker, listener: Listener) -> Loaded:
        """Waits for a new worker to load TVM."""
        transcript = self._listen(worker.channel, _START_SECONDS, listener)
        if loaded := transcript.last(Loaded):
            return loaded
        self._discard()
        refusal = transcript.last(Refused)
        cause = refusal.message if refusal else transcript.failure(_START_SECONDS)[1].cause
        raise PartdiffError(
            f"{self._interpreter.python}: cannot load {self._interpreter.compiler}: "
            f"{cause.rstrip('.')}. "
            "Run `partdiff doctor`, with the same --python if you gave one."
        )

    def _listen(
        self, channel: Channel, seconds: float, listener: Listener, stopping: bool = False
    ) -> Transcript:
        """The answer to one request. With `stopping`, a task that only starts now is killed."""
        transcript = Transcript()
        if self._aborted:
            raise CancelledError
        try:
            for event in channel.events(seconds):
                transcript.events.append(event)
                if isinstance(event, Started):
                    listener.task = event.pid
                    if stopping or listener.has_left:
                        listener.stop_task()
                elif isinstance(event, Stage):
                    listener.progress(f"{event.stage} {event.pass_name}".strip())
                elif isinstance(event, Progress):
                    listener.progress(f"import, {event.reached}")
                elif isinstance(event, Advice):
                    listener.announce(f"{self._request.path}: {event.sentences}")
                elif isinstance(event, (Read, Depends)):
                    note_read(event.paths if isinstance(event, Read) else [event.path])
                if isinstance(event, (Loaded, Opened, Exited)):
                    break
        except BaseException:  # the worker is in mid-answer, so it cannot be used again
            self.abort()
            raise
        if self._aborted:
            raise CancelledError
        transcript.output = channel.output()
        if transcript.output and not listener.has_left:
            listener.output(transcript.output)
        return transcript

    def _discard(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()


def _raise_refusal(transcript: Transcript) -> None:
    if refusal := transcript.last(Refused):
        raise PartdiffError(refusal.message)
