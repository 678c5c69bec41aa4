"""Runs a suite's checks, several at once, and keeps one's trouble from the others."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Unpack

from partdiff.analysis.wording.english import listing
from partdiff.config import Config, Overrides
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.experiments.models import OpenedModel, Runnable, open_models
from partdiff.gate import paths
from partdiff.gate.config import Suite, load_suite
from partdiff.gate.examine import examine
from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.gate.spec import Check
from partdiff.runner.model_worker import CancelledError
from partdiff.runner.overwrites import sparing_inputs
from partdiff.runner.pool import keep_workers


def check(
    config: str | os.PathLike[str] | None = None,
    *,
    update: bool = False,
    jobs: int = 1,
    shard: tuple[int, int] = (1, 1),
    **overrides: Unpack[Overrides],
) -> SuiteResult:
    """Run a config's checks. Only a bad config raises; a check's own trouble is in its result."""
    suite = load_suite(config)
    known = Overrides.__annotations__
    for key in overrides:
        if key not in known:
            raise PartdiffError(f"unknown key '{key}'. {did_you_mean(key, known)}")
    Config(**overrides)
    index, shards = shard
    if not 1 <= index <= shards:
        raise PartdiffError(f"there is no shard {index}/{shards}. Give I/N with I from 1 to N.")
    if jobs < 1:
        raise PartdiffError(f"'jobs' is {jobs}. Give 1 or more.")
    chosen = suite.checks[index - 1 :: shards]
    run = _SuiteRun(suite, update, overrides)
    # A baseline may be a link to a model, or to any other file that the suite reads.
    replaced = [path for path in suite.baseline_files() if update and path.is_file()]
    with (
        sparing_inputs(replaced, suite.input_files()),
        keep_workers(),
        ThreadPoolExecutor(jobs, thread_name_prefix="job") as threads,
    ):
        try:
            result = SuiteResult(list(threads.map(run.one, chosen)))
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            run.abort()
            raise
    if shards > 1:
        result.notes.append(
            f"Shard {index}/{shards} has {len(chosen)} of {len(suite.checks)} checks."
        )
    used = set(suite.baseline_files())
    if unused := sorted(path.name for path in set(suite.baselines.glob("*.json")) - used):
        result.notes.append(f"No check uses {listing(unused)} in {suite.baselines}.")
    return result


class _SuiteRun:
    def __init__(self, suite: Suite, update: bool, overrides: Overrides) -> None:
        self._suite = suite
        self._update = update
        self._overrides: dict[str, Any] = dict(overrides)
        self._lock = threading.Lock()
        self._running: dict[str, list[OpenedModel]] = {}
        self._aborted = False

    def one(self, check: Check) -> CheckResult:
        result, started = CheckResult(check.name), time.monotonic()
        try:
            config = self._config(check)
            with self._subjects(check, config) as subjects:
                examine(result, check, subjects, config, self._suite, update=self._update)
        except CancelledError:
            raise
        except PartdiffError as error:
            result.errors.append(str(error))
        except OSError as error:
            result.errors.append(f"{error.filename or check.model}: {error.strerror}. Fix that.")
        except Exception:
            result.errors.append(f"{traceback.format_exc()}This is a bug in partdiff. Report it.")
        result.seconds = time.monotonic() - started
        return result

    def abort(self) -> None:
        with self._lock:
            self._aborted = True
            for subject in (each for subjects in self._running.values() for each in subjects):
                if isinstance(subject.content, Runnable):
                    subject.content.session.abort()

    def _config(self, check: Check) -> Config:
        """Progress is told by job, so that a display has as many entries as there are jobs."""
        config = dataclasses.replace(paths.run_config(check, self._suite.folder), **self._overrides)
        job = f"job {int(threading.current_thread().name.rpartition('_')[2]) + 1}"

        def progress(side: str, state: str) -> None:
            config.on_progress(side and job, f"{check.name}, {state}" if side else state)

        def output(side: str, printed: str) -> None:
            config.on_output(check.name, printed)

        return dataclasses.replace(config, on_progress=progress, on_output=output)

    @contextlib.contextmanager
    def _subjects(self, check: Check, config: Config) -> Iterator[list[OpenedModel]]:
        sources = paths.models(check, self._suite.folder)
        with open_models(sources, config, needs_backend=False) as subjects:
            for subject in subjects:
                content = subject.content
                if isinstance(content, Runnable) and not content.pipeline.settings.backend:
                    raise PartdiffError(
                        f"{subject.path}: a model needs a backend. Give the check one, such as "
                        'backend = "tensorrt"; `partdiff backends` lists them.'
                    )
            with self._lock:
                if self._aborted:
                    raise CancelledError
                self._running[check.name] = subjects
            try:
                yield subjects
            finally:
                with self._lock:
                    del self._running[check.name]
