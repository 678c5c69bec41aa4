"""One model, imported once in a worker and then partitioned any number of ways."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from partdiff.catalog.requests import ModelRequest, PipelineRequest
from partdiff.errors import PartdiffError
from partdiff.runner import pool
from partdiff.runner.cache.results import ModelCache
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.process import Event, Worker
from partdiff.runner.transcript import Transcript
from partdiff.snapshot import ModelInfo, Numerics, Snapshot
from partdiff.snapshot.codec import decode, encode
from partdiff.version import __version__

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
    """The worker starts on first need. `timeout` holds for the import and for each run."""

    def __init__(
        self,
        model: ModelInfo,
        request: ModelRequest,
        interpreter: Interpreter,
        timeout: float,
        listener: Listener,
        cache: bool = False,
    ) -> None:
        self.model = model
        self.timeout = timeout
        self._request = request
        self._interpreter = interpreter
        self._listener = listener
        self._cache = ModelCache(model, request, interpreter) if cache else None
        self._worker: Worker | None = None
        self._import: Transcript | None = None
        self._aborted = False

    def snapshot(self, pipeline: PipelineRequest, seconds: float | None = None) -> Snapshot:
        limit = self.timeout if seconds is None else min(seconds, self.timeout)
        request = {"request": "partition", "pipeline": encode(pipeline)}
        if self._cache and (kept := self._cache.find(request, Snapshot)):
            return dataclasses.replace(kept, model=self.model, settings=pipeline.settings)
        transcript = self._task(request, limit)
        snapshot = transcript.snapshot(self.model, pipeline.settings, limit)
        if self._cache and snapshot.status == "ok":
            nameless = dataclasses.replace(snapshot, model=ModelInfo("", ""))
            self._cache.keep(request, nameless, transcript.events)
        return snapshot

    def compare(self, original: list[str], rewritten: list[str]) -> Numerics:
        request = {"request": "compare", "original": original, "rewritten": rewritten}
        if self._cache and (kept := self._cache.find(request, Numerics)):
            return kept
        self._listener.progress("running the rewrite against the original")
        transcript = self._task(request, self.timeout)
        if result := transcript.last("result"):
            if self._cache:
                self._cache.keep(request, result["numerics"], transcript.events)
            return decode(Numerics, result["numerics"])
        return Numerics("not-run", reason=transcript.failure(self.timeout)[1].cause)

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
            worker.send({"request": "close"})
            if next(worker.events(_GRACE_SECONDS))["event"] == "exit":
                pool.release(worker)
                return
        worker.close()

    def _task(self, request: Event, seconds: float) -> Transcript:
        """The events of the import, and then those of the task if the import succeeded."""
        imported = self._open()
        if self._worker is None:
            return imported
        self._worker.send(request)
        transcript = self._listen(self._worker, seconds, until=("exit",))
        ending = transcript.events[-1]
        started = transcript.last("started")
        if ending["event"] == "timeout" and started:
            with contextlib.suppress(ProcessLookupError):
                os.kill(started["pid"], signal.SIGKILL)
            ending = self._listen(self._worker, _GRACE_SECONDS, until=("exit",)).events[-1]
        if ending["event"] != "exit" or ending["parent"] == self._worker.pid:
            self._discard()
            self._import = None
        self._raise_refusal(transcript)
        return Transcript(imported.events + transcript.events, transcript.output)

    def _open(self) -> Transcript:
        if self._import is None:
            self._listener.progress("loading TVM")
            worker = self._worker = pool.acquire(self._interpreter)
            if worker.versions is None:
                self._start(worker)
            stored = self._cache.offer_import() if self._cache else ""
            model = encode(dataclasses.replace(self._request, stored_import=stored))
            worker.send({"request": "open", "model": model, "folder": str(Path.cwd())})
            transcript = self._listen(worker, self.timeout, until=("done", "exit"))
            if transcript.events[-1]["event"] == "exit":
                self._worker = None
                pool.release(worker)
            elif transcript.events[-1]["event"] != "done":
                self._discard()
            self._raise_refusal(transcript)
            transcript.events += worker.start_events
            if self._cache and self._worker:
                self._cache.keep_import(stored, transcript.events)
            versions = {"partdiff": __version__, **(worker.versions or {})}
            transcript.events += [
                {"event": "version", "package": package, "version": version}
                for package, version in versions.items()
            ]
            self._import = transcript
        return self._import

    def _start(self, worker: Worker) -> None:
        transcript = self._listen(worker, _START_SECONDS, until=("done",))
        if done := transcript.last("done"):
            worker.versions = done["versions"]
            worker.start_events = [e for e in transcript.events if e["event"] == "loaded"]
            return
        self._discard()
        refusal = transcript.last("refusal")
        cause = refusal["message"] if refusal else transcript.failure(_START_SECONDS)[1].cause
        raise PartdiffError(
            f"{self._interpreter.python}: cannot load TVM: {cause.rstrip('.')}. "
            "Run `partdiff doctor`, with the same --python if you gave one."
        )

    def _listen(self, worker: Worker, seconds: float, until: tuple[str, ...]) -> Transcript:
        transcript = Transcript()
        if self._aborted:
            raise CancelledError
        try:
            for event in worker.events(seconds):
                transcript.events.append(event)
                if event["event"] == "stage":
                    self._listener.progress(" ".join([event["stage"], event["pass_name"]]).strip())
                if event["event"] in until:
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
        if refusal := transcript.last("refusal"):
            raise PartdiffError(refusal["message"])
