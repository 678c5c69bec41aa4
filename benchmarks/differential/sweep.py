"""Has each engine's own Python judge a list of models."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.differential.records import Record, read_records
from partdiff.runner.interpreter import find_interpreter

GOOD = ("right", "fault", "fault, not shown", "refused", "caveat", "cannot run")
BAD = ("silently wrong", "crash", "raw error")
_ROOT = Path(__file__).resolve().parents[2]


def judged(
    paths: Sequence[Path], engine: str, results: Path, compile_every: int
) -> dict[str, Record]:
    """Adds a line for each model to the file of results, and returns all that it holds."""
    if paths:
        interpreter = find_interpreter(engine, None)
        subprocess.run(
            [
                interpreter.python,
                "-m",
                "benchmarks.differential.judge",
                results,
                str(compile_every),
            ],
            input="\n".join(map(str, paths)),
            text=True,
            check=True,
            env={**interpreter.environment(), "PYTHONPATH": str(_ROOT)},
        )
    return read_records(results)
