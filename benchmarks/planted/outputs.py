"""What a model computes according to onnxruntime, and whether fixes keep that on stock TVM."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from partdiff.runner.interpreter import find_interpreter

TOLERANCE = 1e-3
_ROOT = Path(__file__).parents[2]
_SCALES = (0.1, 1, 10)  # the largest reaches every clip's upper bound


def evaluate(model: bytes) -> tuple[Any, Any]:
    """Seeded inputs of several scales, and the outputs, each stacked."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    random = np.random.default_rng(0)
    shape = session.get_inputs()[0].shape
    inputs = np.stack([random.normal(0, scale, shape) for scale in _SCALES]).astype("float32")
    return inputs, np.stack([session.run(None, {"input": each})[0] for each in inputs])


def error(expected: Any, actual: Any) -> float:
    """The largest difference at any scale, relative to the largest magnitude at that scale."""
    if expected.shape != actual.shape:
        return np.inf
    pairs = zip(expected, actual, strict=True)
    return float(
        np.max([np.abs(ours - theirs).max() / np.abs(ours).max() for ours, theirs in pairs])
    )


def nhwc(stacked: Any) -> Any:
    return stacked.transpose(0, 1, 3, 4, 2) if stacked.ndim == 5 else stacked


def check_fixes(records: list[dict[str, Any]], folder: Path) -> None:
    """Give each record `fixes_checked`: "equal", or what went wrong, for each confirmed rewrite."""
    needed = [list(_rewrites(record)) for record in records]
    verdicts: dict[tuple[str, str, str], str] = {}
    for engine in ("relay", "relax"):
        jobs = sorted({job for each in needed for job in each if job[0] == engine})
        verdicts.update(zip(jobs, _run(engine, jobs, folder) if jobs else [], strict=True))
    for record, jobs in zip(records, needed, strict=True):
        record["fixes_checked"] = [verdicts[job] for job in jobs]


def _rewrites(record: dict[str, Any]) -> list[tuple[str, str, str]]:
    report = record.get("report", {"fixes": []})
    files = dict(zip(("left", "right"), record["files"], strict=True))
    return [
        (report[fix["side"]]["settings"]["engine"], files[fix["side"]], fix["python"])
        for fix in report["fixes"]
        if fix["status"] == "confirmed" and fix["python"]
    ]


def _run(engine: str, jobs: list[tuple[str, str, str]], folder: Path) -> list[str]:
    expected, requests = [], []
    for _, name, source in jobs:
        inputs, outputs = evaluate((folder / name).with_suffix(".onnx").read_bytes())
        if name.endswith(".pb"):
            inputs, outputs = nhwc(inputs), nhwc(outputs)
        expected.append(outputs)
        requests.append(
            {"model": str(folder.resolve() / name), "python": source, "inputs": inputs.tolist()}
        )
    command = [
        find_interpreter(engine, None).python,
        "-m",
        "benchmarks.planted.stock_fixes",
        engine,
    ]
    answer = subprocess.check_output(command, input=json.dumps(requests), text=True, cwd=_ROOT)
    verdicts = []
    for outputs, got in zip(expected, json.loads(answer.splitlines()[-1]), strict=True):
        if not isinstance(got, str):
            off = error(outputs, np.array(got))
            got = "equal" if off <= TOLERANCE else f"differs by {off:.2g}"
        verdicts.append(got)
    return verdicts
