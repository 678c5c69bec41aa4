"""Runs partdiff on each model and each pair, and keeps a JSON line for each."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import partdiff
from benchmarks.invariants import violations
from partdiff.report.json_report import report_data
from partdiff.runner.pool import keep_workers

Record = dict[str, Any]
_TRT, _ACL = "tensorrt", "arm_compute_lib"
_BOTH_EXPORTERS = ("mobilenet", "convnext", "shufflenet", "yolo", "vit", "llama", "gru")
PAIRS = [
    *((f"{n}.torchscript.onnx", f"{n}.dynamo.onnx", _TRT) for n in _BOTH_EXPORTERS),
    ("yolo.torchscript.onnx", "yolo.onnxslim.onnx", _TRT),
    ("mobilenet.dynamo.onnx", "mobilenet.ort-extended.onnx", _TRT),
    ("resnet.dynamo.onnx", "resnet.ort-static.onnx", _TRT),
    ("efficientnet.savedmodel", "efficientnet.keras.onnx", _TRT),
    ("segmenter.float.tflite", "segmenter.keras.onnx", _TRT),
    ("transformer.savedmodel", "transformer.keras.onnx", _TRT),
    ("resnet.torchscript.onnx", "resnet.dynamo.onnx", _ACL),
    ("classifier.float.tflite", "classifier.keras.onnx", _ACL),
    ("classifier.float.tflite", "classifier.int8.tflite", _ACL),
]


def run(folder: Path, results: Path, patterns: list[str]) -> None:
    """Append to `results`. A pattern matches a model's name, or a pair's LEFT+RIGHT+BACKEND."""
    models = [(p.name,) for p in sorted(folder.iterdir()) if p.suffix != ".data"]
    with keep_workers(), results.open("a") as lines:
        for case in *models, *PAIRS:
            record: Record = {"case": "+".join(case)}
            if any(Path(record["case"]).match(pattern) for pattern in patterns):
                print(record["case"], file=sys.stderr)
                try:
                    record.update(_pair(folder, *case) if case[1:] else _model(folder / case[0]))
                except partdiff.PartdiffError as error:
                    record["error"] = str(error)
                if "report" in record:
                    record["violations"] = violations(record["report"])
                print(json.dumps(record), file=lines, flush=True)


def _model(path: Path) -> Iterator[tuple[str, Any]]:
    """A field at a time, so that an error keeps those before it."""
    try:
        report = partdiff.show(path, backend=_TRT, fixes=False)
    except partdiff.PartdiffError as error:
        yield "refusal", str(error)
        report = partdiff.show(path, backend=_TRT, fixes=False, stand_in=True)
    snapshot = report.sides[0].snapshot
    yield "report", report_data(report)
    yield "stand_ins", snapshot.stand_ins
    yield "faults", list(map(dataclasses.asdict, snapshot.importer_faults))
    yield "verify", dataclasses.asdict(partdiff.verify(path))


def _pair(folder: Path, left: str, right: str, backend: str) -> Iterator[tuple[str, Any]]:
    report = partdiff.diff(folder / left, folder / right, backend=backend, fix_budget=40)
    yield "report", report_data(report)
    yield "text", partdiff.render(report, "text")
