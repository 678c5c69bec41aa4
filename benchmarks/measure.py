"""Runs one command, and accounts for every process that it started. Linux only."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_BETWEEN_SAMPLES = 0.02


@dataclass
class Cost:
    wall: float = 0.0
    cpu: float = 0.0
    peak_megabytes: float = 0.0
    """Of all processes together, with each shared page counted once."""
    output: str = ""


def measure(command: Sequence[str], variables: Mapping[str, str], *, memory: bool = False) -> Cost:
    """Watching the `memory` slows the command, so no such run is timed."""
    # partdiff kills its workers, whose children nobody would wait for, and so nobody would count.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    cost, finished = Cost(), threading.Event()
    if memory:
        threading.Thread(target=_watch, args=(cost, finished), daemon=True).start()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **variables}
        )
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, 0)
                cost.cpu += usage.ru_utime + usage.ru_stime
                if pid == process.pid:
                    cost.wall = time.perf_counter() - began
                    process.returncode = os.waitstatus_to_exitcode(status)
        finished.set()
        output.seek(0)
        errors.seek(0)
        cost.output = output.read()
        if process.returncode not in (0, 1) or not cost.output:
            said = errors.read()[-2000:]
            raise SystemExit(f"{' '.join(command)}: exit status {process.returncode}\n{said}")
    return cost


def _watch(cost: Cost, finished: threading.Event) -> None:
    while not finished.wait(_SECONDS_BETWEEN_SAMPLES):
        total = 0
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        cost.peak_megabytes = max(cost.peak_megabytes, total / (1 << 20))
