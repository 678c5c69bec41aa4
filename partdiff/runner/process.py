"""One worker process and the pipes to it."""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from partdiff.catalog.events import Event, Gone, Loaded, TimedOut
from partdiff.catalog.requests import Request
from partdiff.errors import PartdiffError
from partdiff.runner.interpreter import Interpreter

_LAUNCHER = Path(__file__).parent.parent / "worker" / "launch.py"
_MOST_OUTPUT = 1 << 22


class Worker:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.loaded: Loaded | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._log_read = 0
        self._pending = bytearray()
        requests, self._requests = os.pipe()
        self._events, events = os.pipe()
        lifeline, self._lifeline = os.pipe()
        theirs = (requests, events, lifeline)
        try:
            self._process = subprocess.Popen(
                [interpreter.python, str(_LAUNCHER), interpreter.engine, *map(str, theirs)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=theirs,
                env=interpreter.environment(),
                start_new_session=True,
            )
        except OSError as error:
            self._release()
            raise PartdiffError(
                f"{interpreter.python}: cannot be started: {error.strerror}. Check --python."
            ) from None
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, request: Request) -> None:
        line = memoryview(json.dumps(request.packed()).encode() + b"\n")
        with contextlib.suppress(BrokenPipeError):  # `events` reports the death
            while line:
                line = line[os.write(self._requests, line) :]

    def events(self, seconds: float) -> Iterator[Event]:
        """What the worker says, ending with TimedOut or Gone unless the caller stops first."""
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(self._events, selectors.EVENT_READ)
            while True:
                yield from self._complete_lines()
                left = deadline - time.monotonic()
                if left <= 0:
                    yield TimedOut()
                    return
                if selector.select(min(left, 3600)):
                    chunk = os.read(self._events, 1 << 20)
                    if not chunk:
                        self.kill()
                        yield Gone(self._process.wait())
                        return
                    self._pending += chunk

    def output(self) -> str:
        """What the worker has printed since the last call."""
        size = os.fstat(self._log.fileno()).st_size
        start, self._log_read = max(self._log_read, size - _MOST_OUTPUT), size
        return os.pread(self._log.fileno(), size - start, start).decode(errors="replace")

    def kill(self) -> None:
        """Safe from any thread. The worker's children share its process group."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._release()

    def _complete_lines(self) -> Iterator[Event]:
        while (end := self._pending.find(b"\n")) >= 0:
            line = bytes(self._pending[:end])
            del self._pending[: end + 1]
            try:
                packed = json.loads(line)
            except ValueError:  # cut short by a kill
                continue
            yield Event.unpack(packed)

    def _release(self) -> None:
        for descriptor in (self._requests, self._events, self._lifeline):
            os.close(descriptor)
        self._log.close()
