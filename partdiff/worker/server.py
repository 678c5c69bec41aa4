"""A worker's request loops. See `catalog.requests` for the processes and messages."""

from __future__ import annotations

import array
import contextlib
import gc
import importlib
import json
import os
import resource
import signal
import socket
import sys
import traceback
from typing import Any, Callable, Dict, Iterator, List, Protocol, Tuple, cast

from partdiff.errors import PartdiffError
from partdiff.protocol.events import (
    Answered,
    Exited,
    Loaded,
    Opened,
    Raised,
    Read,
    Refused,
    Started,
)
from partdiff.protocol.requests import (
    Close,
    ModelRequest,
    Open,
    PipelineRequest,
    Request,
    Task,
    TaskModel,
)
from partdiff.protocol.writing import ONNX_WRITER
from partdiff.snapshot.codec import encode
from partdiff.worker import warming
from partdiff.worker.process import files_read, memory
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

# Python's visitors take several frames for each operator on the longest path.
_RECURSION_LIMIT = 250_000


class ServedModel(TaskModel, Protocol):
    """One open model. It needs only the methods for the tasks that its engine is sent."""

    def partition(self, request: PipelineRequest, journal: Journal) -> None:
        """Run the pipeline, and fill in the journal's snapshot."""


class WorkerEngine(Protocol):
    """What the module `partdiff.worker.NAME.engine` has. Importing it loads the compiler."""

    VERSIONS: Dict[str, str]
    """Of the compiler's packages, by name."""
    Model: Callable[[ModelRequest, Journal], ServedModel]
    """Opens a model, and tells the journal what it has imported."""


def _module_of(engine_name: str) -> str:
    """The ONNX writer is served like an engine, though it partitions nothing."""
    package = "emit.onnx" if engine_name == ONNX_WRITER else f"engines.{engine_name}"
    return f"partdiff.worker.{package}.engine"


def serve(engine_name: str, requests: int, events: int) -> None:
    """Load the engine, and open one model after another until the parent closes the socket."""
    Journal.current = journal = Journal(events)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run() -> None:
        with _for_keeps():
            module = importlib.import_module(_module_of(engine_name))
        engine = cast(WorkerEngine, module)
        sys.setrecursionlimit(_RECURSION_LIMIT)  # only now, as importing a compiler may lower it
        journal.send(Loaded(engine.VERSIONS, files_read.news(), files_read.search_path()))
        for message, _, _ in _messages(requests):
            assert isinstance(message, Open)
            with _for_keeps():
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


def _hold_model(engine: WorkerEngine, opening: Open, requests: int, journal: Journal) -> None:
    os.chdir(opening.folder)
    journal.stage("import")
    with memory.given_back():
        model = engine.Model(opening.model, journal)
    journal.send(Read(files_read.news()))
    journal.send(Opened())
    for task, cpu_seconds, channel in _messages(requests):
        if isinstance(task, Close):
            return
        if isinstance(task, PipelineRequest):
            warming.for_run(task.settings)
        _start_task(model, task, cpu_seconds, channel, journal)


def _start_task(
    model: ServedModel, task: Request, cpu_seconds: float, channel: List[int], journal: Journal
) -> None:
    """A child waits for it, so that the next task can start meanwhile."""
    if os.fork() == 0:
        events, log = channel
        journal.redirect(events)
        os.dup2(log, 1)
        os.dup2(log, 2)
        _finish(journal, lambda: _fork(journal, _run_task, model, task, cpu_seconds, journal))
    for descriptor in channel:
        os.close(descriptor)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _run_task(
    model: ServedModel, task: PipelineRequest | Task[object], cpu_seconds: float, journal: Journal
) -> None:
    journal.send(Started(os.getpid()))
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # its signal ends the process; 0 sets none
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
    _, status, usage = os.wait4(pid, 0)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    journal.end_line()
    journal.send(Exited(code, usage.ru_utime + usage.ru_stime))


def _finish(journal: Journal, work: Callable[[], None]) -> None:
    """Do the work and leave the process, skipping the slow destructors of the frameworks."""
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


def _messages(descriptor: int) -> Iterator[Tuple[Request, float, List[int]]]:
    """Each request and, if it is a task, its budget and the two descriptors of its channel.

    Nested processes share the socket. That is safe, as nothing follows an unanswered Open or Close.
    """
    pending, channels = b"", array.array("i")
    with socket.socket(fileno=os.dup(descriptor)) as requests:
        while True:
            chunk, attached, *_ = requests.recvmsg(1 << 16, socket.CMSG_SPACE(64))
            if not chunk:
                return
            for *_, descriptors in attached:
                channels.frombytes(descriptors)
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                channel, channels = channels[:2], channels[2:]
                request, cpu_seconds = json.loads(line)
                yield Request.unpack(request), cpu_seconds, channel.tolist()
