"""Writes one family's models, each with its inputs and with its own runtime's results."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.differential.drawing import Generated, Generators
from benchmarks.differential.records import SUFFIXES, Record, read_records, work_through

_ATTEMPTS = 20


def generators(family: str) -> Generators[Any]:
    return importlib.import_module(f"benchmarks.differential.{family}_operators").GENERATORS


def names_of(family: str, count: int, seed: int) -> list[str]:
    """A name decides its model, as it holds the operator and the seed."""
    turns = generators(family).turns
    order = np.random.default_rng(seed).permutation(len(turns))
    return [f"{turns[order[number % len(turns)]]}-{seed}-{number}" for number in range(count)]


def generate(folder: Path, family: str, names: Sequence[str]) -> dict[str, Record]:
    """Those of the models that could be made. Any that the folder holds already are kept."""
    (folder / family).mkdir(parents=True, exist_ok=True)
    index = folder / f"{family}.jsonl"
    known = read_records(index)
    missing = [name for name in names if name not in known]
    work_through(missing, functools.partial(_write, folder / family, family), index)
    known = read_records(index)
    return {name: known[name] for name in names if "description" in known[name]}


def _write(folder: Path, family: str, name: str) -> Record:
    """The generators do not know every rule, so the runtime decides which models are valid."""
    for attempt in range(_ATTEMPTS):
        try:
            model = _draw(family, name.partition("-")[0], f"{name}/{attempt}")
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            continue
        if all(array.size and np.isfinite(array).any() for array in model.expected):
            store(model, folder / f"{name}{SUFFIXES[family]}")
            return {"description": model.description}
        reason = "a result is empty or has no finite value"
    return {"detail": reason}


def _draw(family: str, op: str, seed: str) -> Generated:
    drawing: Any
    if family == "tensorflow":
        from benchmarks.differential.tensorflow_operators import GraphDrawing

        drawing = GraphDrawing(op, seed)
    elif family == "tflite":
        from benchmarks.differential.tflite_operators import TfliteDrawing

        drawing = TfliteDrawing(op, seed)
    else:
        from benchmarks.differential.onnx_models import OnnxDrawing

        drawing = OnnxDrawing(op, seed, "com.microsoft" if family == "onnxruntime" else "")
    generators(family).by_operator[op](drawing)
    return drawing.finish()


def store(model: Generated, path: Path) -> None:
    """The file, and beside it all that `judge.py` compares its import with."""
    path.write_bytes(model.content)
    arrays: dict[str, Any] = {f"in {name}": array for name, array in model.feeds.items()}
    arrays.update({f"out {at}": array for at, array in enumerate(model.expected)})
    np.savez(path.with_suffix(".npz"), steps=model.steps, tolerance=model.tolerance, **arrays)


def convert_for_relax(folder: Path, names: Sequence[str]) -> dict[str, Record]:
    """Relax gets a graph through TFLite's converter. A worker would load TensorFlow for each."""
    from benchmarks.differential.judge import Notes, refusal, request_for
    from partdiff.errors import PartdiffError
    from partdiff.worker.engines.relax.to_tflite import as_tflite

    def convert(name: str) -> Record:
        path, notes = folder / "tensorflow" / f"{name}.pb", Notes()
        try:
            content, _ = as_tflite(request_for(path), notes)
        except PartdiffError as error:
            return refusal(error, path)
        path.with_suffix(".tflite").write_bytes(content)
        return {"verdict": "converted", "faults": notes.described_faults()}

    index = folder / "tensorflow.converted.jsonl"
    work_through(names, convert, index)
    return read_records(index)
