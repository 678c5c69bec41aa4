"""Lets a series of models share workers, each of which takes seconds to import TVM."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from partdiff.runner.interpreter import Interpreter
from partdiff.runner.process import Worker

_lock = threading.Lock()
_idle: list[Worker] = []
_open_blocks = 0


@contextlib.contextmanager
def keep_workers() -> Iterator[None]:
    """Inside this block, workers wait for the next model instead of ending with theirs."""
    global _open_blocks
    with _lock:
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            while _idle and not _open_blocks:
                _idle.pop().close()


def acquire(interpreter: Interpreter) -> Worker:
    with _lock:
        for worker in _idle:
            if worker.interpreter == interpreter:
                _idle.remove(worker)
                return worker
    return Worker(interpreter)


def release(worker: Worker) -> None:
    """Hand back a healthy worker that holds no model."""
    with _lock:
        if _open_blocks:
            _idle.append(worker)
            return
    worker.close()


def is_keeping() -> bool:
    return _open_blocks > 0
