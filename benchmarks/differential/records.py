"""Works through a list of models in a child process, and keeps one line of JSON for each."""

from __future__ import annotations

import json
import os
import signal
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]
SUFFIXES = {"onnx": ".onnx", "onnxruntime": ".onnx", "tensorflow": ".pb", "tflite": ".tflite"}
"""By family of generators."""
CPU_SECONDS = 30
_MODELS_PER_CHILD = 200  # TVM keeps all that it has compiled


def read_records(path: Path) -> dict[str, Record]:
    """By the model's name. A later line replaces an earlier one."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["name"]: record for record in map(json.loads, lines)}


def work_through(names: Sequence[str], work: Callable[[str], Record], path: Path) -> None:
    """One child does many, as a fork for each would load TVM's lazy parts anew.

    A model on which the child dies or spins gets the verdict "crash", and another child goes on.
    """
    path.touch()
    while names:
        lines = len(path.read_text().splitlines())
        batch = names[:_MODELS_PER_CHILD]
        if (child := os.fork()) == 0:
            _child(batch, work, path)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        done = len(path.read_text().splitlines()) - lines
        names = names[done:]
        if not done:  # otherwise an earlier model may have harmed the child, so it gets a new one
            append_record(
                path, {"name": names[0], "verdict": "crash", "detail": f"status {status}"}
            )
            names = names[1:]


def _child(names: Sequence[str], work: Callable[[str], Record], path: Path) -> None:
    log = os.open(path.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    try:
        for name in names:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
            start = sum(os.times()[:4])
            record = work(name)
            append_record(
                path, {"name": name, **record, "seconds": round(sum(os.times()[:4]) - start, 3)}
            )
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def append_record(path: Path, record: Record) -> None:
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")
