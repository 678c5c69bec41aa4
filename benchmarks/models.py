"""Finds the benchmarks' models, and makes those that are missing."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--models", type=Path, default=HERE.parent / "build" / "models", help="made if missing")
    add("--corpus-python", default=sys.executable, help="a Python with tf2onnx and tf-keras")


def pair(name: str, chosen: argparse.Namespace) -> list[str]:
    files = [chosen.models / f"{name}.pb", chosen.models / f"{name}.onnx"]
    if not all(file.exists() for file in files):
        command = [chosen.corpus_python, str(HERE / "make_corpus.py"), str(chosen.models), name]
        made = subprocess.run(command, capture_output=True, text=True)
        if made.returncode:
            raise SystemExit(
                f"{made.stderr[-1000:]}\nCannot make {name}. Install tf2onnx and tf-keras, "
                "or give --corpus-python a Python that has them."
            )
    return list(map(str, files))
