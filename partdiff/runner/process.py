"""One worker process and the ways to it."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from partdiff.errors import PartdiffError
from partdiff.protocol.events import Loaded
from partdiff.protocol.requests import Request
from partdiff.runner.channel import Channel
from partdiff.runner.interpreter import Interpreter

_LAUNCHER = Path(__file__).parent.parent / "worker" / "launch.py"
_log = logging.getLogger(__name__)


class Worker:
    """A process that has loaded TVM. It forks for each model, and again for each task."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.loaded: Loaded | None = None
        self.channel = Channel(self._end)
        """For all but tasks, each of which has its own."""
        self._requests, requests = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        # Only a worker that needs this folder makes it.
        self._scratch = Path(tempfile.gettempdir(), f"partdiff-{secrets.token_hex(12)}")
        theirs = (requests.detach(), self.channel.their_events, lifeline)
        try:
            self._process = subprocess.Popen(
                [interpreter.python, str(_LAUNCHER), interpreter.engine, *map(str, theirs)],
                stdin=subprocess.DEVNULL,
                stdout=self.channel.log,
                stderr=self.channel.log,
                pass_fds=theirs,
                env={**interpreter.environment(), "PARTDIFF_SCRATCH": str(self._scratch)},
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
        _log.info(
            "started a %s worker with %s (process %d)",
            interpreter.engine,
            interpreter.python,
            self._process.pid,
        )

    def send(
        self, request: Request, descriptors: tuple[int, ...] = (), cpu_seconds: float = 0
    ) -> None:
        line = json.dumps([request.packed(), cpu_seconds]).encode() + b"\n"
        with contextlib.suppress(ConnectionError):  # the channel reports the death
            sent = socket.send_fds(self._requests, [line], descriptors) if descriptors else 0
            self._requests.sendall(line[sent:])

    def start(self, task: Request, cpu_seconds: float) -> Channel:
        """The task runs beside any others, for `cpu_seconds` unless 0. The caller closes it."""
        channel = Channel(self._end)
        try:
            self.send(task, (channel.their_events, channel.log.fileno()), cpu_seconds)
        finally:
            os.close(channel.their_events)
        return channel

    def kill(self) -> None:
        """Safe from any thread. The worker's children share its process group."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self._end()
        self._release()

    def _end(self) -> int:
        self.kill()
        return self._process.wait()

    def _release(self) -> None:
        self._requests.close()
        os.close(self._lifeline)
        self.channel.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
