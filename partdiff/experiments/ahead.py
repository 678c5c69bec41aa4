"""Runs on spare cores what a search will probably ask for next.

The search sees only the results that it asks for, so a guess never changes its course.
"""

from __future__ import annotations

import functools
import logging
import os
import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from partdiff.experiments.models import Runnable
from partdiff.runner.session import Session

T = TypeVar("T")
Job = Callable[[Runnable], T]
_log = logging.getLogger(__name__)

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Each guess rests on those before it, and takes memory.
_MOST_GUESSES = 3
_spare_cores = threading.Semaphore(min(_CORES - 1, _MOST_GUESSES))
_lock = threading.RLock()
_sharing: list[Ahead[Any]] = []
"""All that are open. A core that one of them has no more use for may serve another."""


@dataclass
class _Guess(Generic[T]):
    """A job that was started before anyone asked for its result."""

    session: Session
    result: Future[T]
    has_spare_core: bool = True

    def give_back_core(self) -> None:
        if self.has_spare_core:
            self.has_spare_core = False
            _spare_cores.release()


class Ahead(Generic[T]):
    """Runs jobs on one model. Each has a key, by which it is expected and then asked for."""

    def __init__(self, model: Runnable) -> None:
        self._model = model
        self._plan: dict[Hashable, Job[T]] = {}
        self._later: dict[Hashable, Job[T]] = {}
        self._guesses: dict[Hashable, _Guess[T]] = {}
        self._threads = ThreadPoolExecutor(2 * _MOST_GUESSES + 1)
        with _lock:
            _sharing.append(self)

    @property
    def planned(self) -> list[Hashable]:
        with _lock:
            return list(self._plan)

    def expect(self, plan: Mapping[Hashable, Job[T]]) -> None:
        """In the order of need, in place of the last plan. What is no longer in it is stopped."""
        with _lock:
            self._plan = {**plan, **self._later}
            for key, guess in list(self._guesses.items()):
                if key not in self._plan and not guess.result.done():
                    _log.debug("stopping a trial that was started ahead and is not needed")
                    del self._guesses[key]
                    guess.session.leave()
                    guess.give_back_core()
            self._start_next()

    def expect_later(self, jobs: Mapping[Hashable, Job[T]]) -> None:
        """These end each plan from now on, until they are asked for."""
        with _lock:
            self._later.update(jobs)
            self.expect(self._plan)

    def result(self, key: Hashable, job: Job[T]) -> T:
        """Waits for the guess with this key or, if there is none, runs the job now."""
        with _lock:
            self._plan.pop(key, None)
            self._later.pop(key, None)
            if guess := self._guesses.pop(key, None):
                guess.give_back_core()  # it goes on with the caller's
            self._start_next()
        if guess is None:
            return job(self._model)
        result = guess.result.result()
        # A guess counts, in the report and against the budget, only once its result is used.
        self._model.session.cpu_seconds += guess.session.cpu_seconds
        self._model.session.failures += guess.session.failures
        return result

    def close(self) -> None:
        with _lock:
            _sharing.remove(self)
            self._later.clear()
            self.expect({})
        self._threads.shutdown()

    def _start_next(self) -> None:
        for each in (self, *_sharing):
            each._start_own()

    def _start_own(self) -> None:
        for key, job in self._plan.items():
            if key in self._guesses:
                continue
            session = self._model.session.aside()
            if session is None or not _spare_cores.acquire(blocking=False):
                return
            result = self._threads.submit(job, replace(self._model, session=session))
            guess = self._guesses[key] = _Guess(session, result)
            result.add_done_callback(functools.partial(self._finished, guess))

    def _finished(self, guess: _Guess[T], _: Future[T]) -> None:
        with _lock:
            guess.give_back_core()
            self._start_next()
