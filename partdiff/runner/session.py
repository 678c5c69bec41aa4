"""One model, imported once in a worker and then partitioned any number of ways."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from partdiff.catalog.events import (
    Answered,
    Depends,
    Exited,
    Judged,
    Learned,
    Loaded,
    Opened,
    Read,
    Refused,
    Stage,
    Started,
    TimedOut,
)
from partdiff.catalog.requests import (
    Close,
    ModelRequest,
    Open,
    PipelineRequest,
    Request,
    SecondModel,
    Task,
)
from partdiff.errors import PartdiffError
from partdiff.files import working_folder
from partdiff.formats.parts import parts
from partdiff.runner import pool
from partdiff.runner.cache.results import ModelCache
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.overwrites import note_read
from partdiff.runner.process import Worker
from partdiff.runner.transcript import Transcript
from partdiff.snapshot import Failure, Graph, ModelInfo, Snapshot
from partdiff.snapshot.codec import decode
from partdiff.version import __version__

R = TypeVar("R")

_GRACE_SECONDS = 10.0
_START_SECONDS = 120.0


def _ignore(_: str) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    progress: Callable[[str], None] = _ignore
    """Told what the worker is doing."""
    output: Callable[[str], None] = _ignore
    """Given what TVM and the frameworks print."""


class CancelledError(Exception):
    """Another thread aborted the session."""


class Session:
    """The worker starts on first need. `timeout` holds for the import and for each run.

    `link` completes each new snapshot, given the graph as the backend saw it, before it is cached.
    """

    def __init__(
        self,
        model: ModelInfo,
        request: ModelRequest,
        interpreter: Interpreter,
        timeout: float,
        listener: Listener,
        cache: bool = False,
        link: Callable[[Snapshot, Graph | None], Snapshot] = lambda snapshot, _: snapshot,
    ) -> None:
        self._folder = working_folder()
        note_read(parts(Path(request.path)))
        self.model = model
        self.timeout = timeout
        self._request = request
        self._interpreter = interpreter
        self._listener = listener
        self._link = link
        self._cache = ModelCache(model, request, interpreter) if cache else None
        self._worker: Worker | None = None
        self._import: Transcript | None = None
        self._aborted = False

    def snapshot(self, pipeline: PipelineRequest, seconds: float | None = None) -> Snapshot:
        limit = self.timeout if seconds is None else min(seconds, self.timeout)
        if pipeline.rules:
            note_read([pipeline.settings.backend])
        if self._cache and (kept := self._cache.find(pipeline, Snapshot)):
            return dataclasses.replace(kept, model=self.model, settings=pipeline.settings)
        transcript = self._task(pipeline, limit)
        snapshot = transcript.snapshot(self.model, pipeline.settings, limit)
        if snapshot.status == "ok":
            judged = transcript.last(Judged)
            snapshot = self._link(snapshot, judged.graph if judged else None)
            if self._cache:
                nameless = dataclasses.replace(snapshot, model=ModelInfo("", ""))
                self._cache.keep(pipeline, nameless, transcript.events)
        return snapshot

    def ask(self, task: Task[R], doing: str = "", seconds: float | None = None) -> R | Failure:
        """The task's result, or why there is none. `doing` is shown if a worker has to run it."""
        limit = self.timeout if seconds is None else min(seconds, self.timeout)
        if self._cache and (kept := self._cache.find(task, task.result_type)) is not None:
            return kept
        if doing:
            self._listener.progress(doing)
        transcript = self._task(task, limit)
        answer = transcript.last(Answered)
        if answer is None:
            return transcript.failure(limit)[1]
        if self._cache:
            self._cache.keep(task, answer.value, transcript.events)
        return decode(task.result_type, answer.value)

    def as_second(self) -> SecondModel:
        """This model, for a task that another session runs."""
        stored = self._cache.offer_import() if self._cache else ""
        kept = stored if Path(stored).is_file() else ""
        return SecondModel(
            dataclasses.replace(self._request, stored_import=kept), self.model.sha256
        )

    def unimported(self) -> Session:
        """On the same model, with a worker that imports only pieces of it."""
        request = dataclasses.replace(self._request, unimported=True)
        return Session(
            self.model, request, self._interpreter, self.timeout, self._listener, link=self._link
        )

    def abort(self) -> None:
        """Stop the work from another thread. `close` must still be called."""
        self._aborted = True
        if worker := self._worker:
            worker.kill()

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is None:
            return
        if pool.is_keeping() and not self._aborted:
            worker.send(Close())
            if isinstance(next(worker.events(_GRACE_SECONDS)), Exited):
                pool.release(worker)
                return
        worker.close()

    def _task(self, request: Request, seconds: float) -> Transcript:
        """The events of the import, and then those of the task if the import succeeded."""
        imported = self._open()
        if self._worker is None:
            return imported
        self._worker.send(request)
        transcript = self._listen(self._worker, seconds)
        ending = transcript.events[-1]
        started = transcript.last(Started)
        if isinstance(ending, TimedOut) and started:
            with contextlib.suppress(ProcessLookupError):
                os.kill(started.pid, signal.SIGKILL)
            ending = self._listen(self._worker, _GRACE_SECONDS).events[-1]
        if not isinstance(ending, Exited) or ending.parent == self._worker.pid:
            self._discard()
            self._import = None
        self._raise_refusal(transcript)
        return Transcript(imported.events + transcript.events, transcript.output)

    def _open(self) -> Transcript:
        if self._import is None:
            self._listener.progress("loading TVM")
            worker = self._worker = pool.acquire(self._interpreter)
            loaded = worker.loaded = worker.loaded or self._start(worker)
            note_read(loaded.paths)
            stored = self._cache.offer_import() if self._cache else ""
            model = dataclasses.replace(self._request, stored_import=stored)
            worker.send(Open(model, str(self._folder)))
            transcript = self._listen(worker, self.timeout)
            if transcript.last(Exited):
                self._worker = None
                pool.release(worker)
            elif not transcript.last(Opened):
                self._discard()
            self._raise_refusal(transcript)
            transcript.events.append(loaded)
            if self._cache and self._worker:
                self._cache.keep_import(stored, transcript.events)
            versions = {"partdiff": __version__, **loaded.versions}
            transcript.events.append(Learned(Snapshot(self.model, versions=versions)))
            self._import = transcript
        return self._import

    def _start(self, worker: Worker) -> Loaded:
        transcript = self._listen(worker, _START_SECONDS)
        if loaded := transcript.last(Loaded):
            return loaded
        self._discard()
        refusal = transcript.last(Refused)
        cause = refusal.message if refusal else transcript.failure(_START_SECONDS)[1].cause
        raise PartdiffError(
            f"{self._interpreter.python}: cannot load TVM: {cause.rstrip('.')}. "
            "Run `partdiff doctor`, with the same --python if you gave one."
        )

    def _listen(self, worker: Worker, seconds: float) -> Transcript:
        """The answer to one request."""
        transcript = Transcript()
        if self._aborted:
            raise CancelledError
        try:
            for event in worker.events(seconds):
                transcript.events.append(event)
                if isinstance(event, Stage):
                    self._listener.progress(f"{event.stage} {event.pass_name}".strip())
                elif isinstance(event, (Read, Depends)):
                    note_read(event.paths if isinstance(event, Read) else [event.path])
                if isinstance(event, (Loaded, Opened, Exited)):
                    break
        except BaseException:  # the worker is in mid-answer, so it cannot be used again
            self.abort()
            raise
        if self._aborted:
            raise CancelledError
        transcript.output = worker.output()
        if transcript.output:
            self._listener.output(transcript.output)
        return transcript

    def _discard(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()

    @staticmethod
    def _raise_refusal(transcript: Transcript) -> None:
        if refusal := transcript.last(Refused):
            raise PartdiffError(refusal.message)
