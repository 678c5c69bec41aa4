"""One model, imported once in a worker and then partitioned any number of ways."""

from __future__ import annotations

import copy
import dataclasses
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from partdiff.formats.parts import parts
from partdiff.protocol.events import Answered, Judged
from partdiff.protocol.requests import ModelRequest, PipelineRequest, SecondModel, Task
from partdiff.runner.cache.imports import ImportStore, ScratchStore
from partdiff.runner.cache.results import ModelCache
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.model_worker import Listener, ModelWorker
from partdiff.runner.overwrites import note_read
from partdiff.snapshot import Failure, Graph, ModelInfo, Snapshot
from partdiff.snapshot.codec import decode
from partdiff.snapshot.device import Device

R = TypeVar("R")
_log = logging.getLogger(__name__)


@dataclasses.dataclass
class TaskFailure(Failure):
    """Why a task gave no answer."""

    doing: str = ""
    """What the task was for, such as "comparing fragments"."""
    status: Literal["failed", "crashed", "timeout", "out-of-budget"] = "failed"


class Session:
    """The worker starts on first need. `timeout` holds for the import and for each run.

    `link` completes each new snapshot, given the graph as the backend saw it, before it is cached.
    `shared` says that another session's tasks will need this model.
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
        shared: bool = False,
    ) -> None:
        note_read(parts(Path(request.path)))
        self.model = model
        self.timeout = timeout
        self.device: Device | None = None
        """The figures that each snapshot is given, for an estimate of time."""
        self.failures: list[TaskFailure] = []
        """Every task that gave no answer, so that a report can name each of them."""
        self.cpu_seconds = 0.0
        """What its tasks have used. Unlike the clock, a busy machine does not change this."""
        self._request = request
        self._interpreter = interpreter
        self._listener = listener
        self._link = link
        self._cache = ModelCache(model, request, interpreter) if cache else None
        self._scratch = ScratchStore(shared and not (cache or request.stock or request.plugins))
        self._imports: ImportStore = self._cache or self._scratch
        self._worker = ModelWorker(request, interpreter, self._imports, timeout)

    def snapshot(
        self, pipeline: PipelineRequest, seconds: float | None = None, cpu_seconds: float = 0
    ) -> Snapshot:
        """One run of the pipeline, from the cache if it is there. A failure is a Snapshot too.

        It is stopped after `seconds` by the clock, or `cpu_seconds` of processor time.
        """
        limit = self.timeout if seconds is None else min(seconds, self.timeout)
        if pipeline.rules:
            note_read([pipeline.settings.backend])
        if self._cache and (kept := self._cache.find(pipeline, Snapshot)):
            _log.debug("%s: the partition is in the cache", self.model.name)
            return dataclasses.replace(
                kept, model=self.model, settings=pipeline.settings, device=self.device
            )
        started = time.monotonic()
        transcript = self._worker.run(pipeline, limit, self._listener, cpu_seconds)
        self.cpu_seconds += transcript.cpu_seconds
        snapshot = transcript.snapshot(self.model, pipeline.settings, limit)
        took = time.monotonic() - started
        told = self.model.name, snapshot.status, took, transcript.cpu_seconds
        _log.info("%s: partitioning: %s after %.1f s (%.1f CPU s)", *told)
        if snapshot.status == "ok":
            judged = transcript.last(Judged)
            snapshot = self._link(snapshot, judged.graph if judged else None)
            if self._cache:
                nameless = dataclasses.replace(snapshot, model=ModelInfo("", ""))
                self._cache.keep(pipeline, nameless, transcript.events)
        return dataclasses.replace(snapshot, device=self.device)

    def ask(self, task: Task[R], doing: str = "", cpu_seconds: float = 0) -> R | TaskFailure:
        """The task's result, or why there is none.

        `doing` is shown if a worker has to run it. `cpu_seconds` is its budget, if it has one.
        """
        cache = self._cache if task.is_repeatable else None
        if cache and (kept := cache.find(task, task.result_type)) is not None:
            _log.debug("%s: the answer to %s is in the cache", self.model.name, type(task).__name__)
            return kept
        if doing:
            self._listener.progress(doing)
        doing = doing or type(task).__name__
        started = time.monotonic()
        transcript = self._worker.run(task, self.timeout, self._listener, cpu_seconds)
        self.cpu_seconds += transcript.cpu_seconds
        answer = transcript.last(Answered)
        took = time.monotonic() - started
        if answer is None:
            status, why = transcript.failure(self.timeout)
            failure = TaskFailure(**vars(why), doing=doing, status=status)
            if transcript.is_over_budget:
                failure.status = "out-of-budget"
                failure.cause = f"its budget of {cpu_seconds:g} s of processor time ran out"
            _log.info(
                "%s: %s: no answer after %.1f s: %s", self.model.name, doing, took, failure.cause
            )
            self.failures.append(failure)
            return failure
        told = self.model.name, doing, took, transcript.cpu_seconds
        _log.info("%s: %s: done after %.1f s (%.1f CPU s)", *told)
        if cache:
            cache.keep(task, answer.value, transcript.events)
        return decode(task.result_type, answer.value)

    def as_second(self) -> SecondModel:
        """This model, for a task that another session runs."""
        stored = self._imports.offer_import()
        kept = stored if Path(stored).is_file() else ""
        return SecondModel(
            dataclasses.replace(self._request, stored_import=kept), self.model.sha256
        )

    def unimported(self) -> Session:
        """On the same model, with a worker that imports only submodels of it."""
        request = dataclasses.replace(self._request, unimported=True)
        listener = Listener(self._listener.progress, self._listener.output)
        return Session(
            self.model, request, self._interpreter, self.timeout, listener, link=self._link
        )

    def aside(self) -> Session | None:
        """For another thread, on the same worker. None unless that is running, with speed-ups."""
        if self._request.stock or not self._worker.is_open:
            return None
        twin = copy.copy(self)
        twin._listener = Listener(output=self._listener.output)
        twin.failures, twin.cpu_seconds = [], 0.0
        return twin

    def leave(self) -> None:
        """Stop what was asked of this session alone, from another thread."""
        self._listener.leave()

    def abort(self) -> None:
        """Stop the worker from another thread. `close` must still be called."""
        self._worker.abort()

    def close(self) -> None:
        self._worker.close()
        self._scratch.close()
