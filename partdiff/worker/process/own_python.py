"""Hands work to partdiff's own Python, which has its dependencies, from a worker that may not."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from partdiff.errors import PartdiffError
from partdiff.protocol.events import Answered, Event, Raised, Read, Refused
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.codec import encode
from partdiff.worker.process import children, files_read
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal


def is_another() -> bool:
    """Whether this worker runs in a Python that the user gave with --python."""
    return bool(os.environ.get("PARTDIFF_IN_USERS_PYTHON"))


def shareable(request: ModelRequest) -> ModelRequest:
    """The request, with a path that a child process can open even if the file has no name."""
    if not request.path.startswith("/dev/fd/"):
        return request
    return replace(request, path=f"/proc/{os.getpid()}/fd/{Path(request.path).name}")


def ask(module: str, question: object, output: IO[bytes], journal: Journal) -> Any:
    """What that module's `answer(question, output, journal)` returns there, still encoded.

    The question is a dataclass. `output` is a file for bytes, which the module gets as a path.
    The child is in the worker's process group, so the worker's time limit holds for it.
    """
    python = os.environ.get("PARTDIFF_OWN_PYTHON", sys.executable)
    with tempfile.TemporaryFile() as events:
        descriptors = events.fileno(), output.fileno()
        done = subprocess.run(
            [*children.command(python, __name__), module, *map(str, descriptors)],
            input=json.dumps(encode(question)).encode(),
            pass_fds=descriptors,
        )
        events.seek(0)
        for event in map(Event.unpack, map(json.loads, events)):
            if isinstance(event, Refused):
                raise PartdiffError(event.message)
            if isinstance(event, Raised):
                raise RuntimeError(event.cause)
            if isinstance(event, Answered):
                return event.value
            journal.send(event)
    raise RuntimeError(f"{python} ended with status {done.returncode}")


def main() -> None:
    """The other end of `ask`."""
    module, events, output = sys.argv[1:]
    journal = Journal(int(events))
    try:
        answer = importlib.import_module(module).answer
        value = answer(json.load(sys.stdin), Path("/dev/fd", output), journal)
        journal.send(Read(files_read.news()))  # for the cache
        journal.send(Answered(encode(value)))
    except PartdiffError as error:
        journal.send(Refused(str(error)))
    except Exception as error:
        journal.send(Raised(describe(error)[0]))
        raise
