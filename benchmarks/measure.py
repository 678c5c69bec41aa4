"""Runs one command, and accounts for every process that it started. Linux only."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    wall: float
    cpu: float
    peak_megabytes: float
    """The largest resident size of any one process."""
    output: str


def measure(command: Sequence[str], variables: Mapping[str, str], allowed: Sequence[int]) -> Cost:
    # partdiff kills its workers, whose children nobody would wait for, and so nobody would count.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **variables}
        )
        cost = Cost(0.0, 0.0, 0.0, "")
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, 0)
                cost.cpu += usage.ru_utime + usage.ru_stime
                cost.peak_megabytes = max(cost.peak_megabytes, usage.ru_maxrss / 1024)
                if pid == process.pid:
                    cost.wall = time.perf_counter() - began
                    process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in allowed:
            said = errors.read()[-2000:]
            raise SystemExit(f"{' '.join(command)}: exit status {process.returncode}\n{said}")
        cost.output = output.read()
    return cost
