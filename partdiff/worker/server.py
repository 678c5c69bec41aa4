"""A worker's request loops. See `catalog.requests` for the processes and messages."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import resource
import sys
import traceback
from typing import TYPE_CHECKING, Any, Callable, Iterator

from partdiff.catalog.events import Answered, Exited, Loaded, Opened, Raised, Read, Refused, Started
from partdiff.catalog.requests import Close, Open, PipelineRequest, Request, Task
from partdiff.errors import PartdiffError
from partdiff.snapshot.codec import encode
from partdiff.worker import files_read, warming
from partdiff.worker.failures import describe
from partdiff.worker.journal import Journal

if TYPE_CHECKING:
    from partdiff.worker.open_model import OpenModel

# Python's visitors take several frames for each operator on the longest path.
_RECURSION_LIMIT = 250_000


def serve(engine_name: str, requests: int, events: int) -> None:
    Journal.current = journal = Journal(events)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run() -> None:
        with _for_keeps():
            engine = importlib.import_module(f"partdiff.worker.{engine_name}.engine")
        sys.setrecursionlimit(_RECURSION_LIMIT)  # only now, as importing Relay sets it to 10,000
        versions = {"tvm": str(sys.modules["tvm"].__version__)}
        journal.send(Loaded(versions, files_read.news(), files_read.search_path()))
        for message in _messages(requests):
            assert isinstance(message, Open)
            warming.for_model(engine_name, message.model)
            _fork(journal, _hold_model, engine, message, requests, journal)

    _finish(journal, run)


@contextlib.contextmanager
def _for_keeps() -> Iterator[None]:
    """Modules are never garbage. Searching them for it is slow, and copies a fork's pages."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _hold_model(engine: Any, opening: Open, requests: int, journal: Journal) -> None:
    os.chdir(opening.folder)
    journal.stage("import")
    model = engine.Model(opening.model, journal)
    journal.send(Read(files_read.news()))
    journal.send(Opened())
    for task in _messages(requests):
        if isinstance(task, Close):
            return
        if isinstance(task, PipelineRequest):
            warming.for_run(task.settings)
        _fork(journal, _run_task, model, task, journal)


def _run_task(model: OpenModel, task: PipelineRequest | Task[object], journal: Journal) -> None:
    journal.send(Started(os.getpid()))
    answer = Answered()
    if isinstance(task, PipelineRequest):
        model.partition(task, journal)
    else:
        answer.value = encode(task.run(model))
    journal.send(Read(files_read.news()))
    journal.send(answer)


def _fork(journal: Journal, work: Callable[..., None], *arguments: Any) -> None:
    pid = os.fork()
    if pid == 0:
        _finish(journal, lambda: work(*arguments))
    _, status = os.waitpid(pid, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    journal.end_line()
    journal.send(Exited(code, os.getpid()))


def _finish(journal: Journal, work: Callable[[], None]) -> None:
    """Do the work and leave the process, skipping the slow destructors of TVM and TensorFlow."""
    try:
        work()
    except PartdiffError as error:
        journal.send(Refused(str(error)))
    except BaseException as error:  # a user's backend may even call sys.exit
        traceback.print_exc(limit=-40)
        journal.send(Raised(*describe(error)))
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(0)


def _messages(descriptor: int) -> Iterator[Request]:
    """Nested processes share the pipe. That is safe, as the parent sends one request at a time."""
    pending = b""
    for chunk in iter(lambda: os.read(descriptor, 1 << 16), b""):
        pending += chunk
        if pending.endswith(b"\n"):
            line, pending = pending, b""
            yield Request.unpack(json.loads(line))
