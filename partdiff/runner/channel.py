"""The way by which a worker answers: a pipe for events, and a file for what it prints."""

from __future__ import annotations

import json
import os
import selectors
import tempfile
import time
from collections.abc import Callable, Iterator

from partdiff.protocol.events import Event, Gone, TimedOut

_MOST_OUTPUT = 1 << 22


class Channel:
    def __init__(self, ended: Callable[[], int]) -> None:
        """`ended` is called if no process is left to answer, and gives the worker's exit code."""
        self._ended = ended
        self._events, self.their_events = os.pipe()
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._log_read = 0
        self._pending = bytearray()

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
                        yield Gone(self._ended())
                        return
                    self._pending += chunk

    def output(self) -> str:
        """What the worker has printed since the last call."""
        size = os.fstat(self.log.fileno()).st_size
        start, self._log_read = max(self._log_read, size - _MOST_OUTPUT), size
        return os.pread(self.log.fileno(), size - start, start).decode(errors="replace")

    def close(self) -> None:
        os.close(self._events)
        self.log.close()

    def _complete_lines(self) -> Iterator[Event]:
        while (end := self._pending.find(b"\n")) >= 0:
            line = bytes(self._pending[:end])
            del self._pending[: end + 1]
            try:
                packed = json.loads(line)
            except ValueError:  # cut short by a kill
                continue
            yield Event.unpack(packed)
