"""The code by which a script imports each format into Relax. The weights become constants."""

from __future__ import annotations

from typing import List

from partdiff.codegen.interface import ModelToLoad
from partdiff.codegen.loading import tflite_code
from partdiff.codegen.source import PythonFile


def load(model: ModelToLoad, source: PythonFile) -> List[str]:
    return {"onnx": _onnx, "tflite": _tflite}[model.format](model, source)


def _onnx(model: ModelToLoad, source: PythonFile) -> List[str]:
    source.add("import onnx\nfrom tvm.relax.frontend.onnx import from_onnx")
    arguments = 'onnx.load(str(MODEL), "protobuf")'
    if model.shapes is not None:
        static = {name: list(shape) for name, shape in model.shapes.items() if None not in shape}
        arguments += f", {static!r}"
    return [f"return from_onnx({arguments}), {{}}"]


def _tflite(model: ModelToLoad, source: PythonFile) -> List[str]:
    lines, call = tflite_code(model, source, "tvm.relax.frontend.tflite.tflite_frontend", "batch")
    if any(None in shape for shape in (model.shapes or {}).values()):
        lines.insert(0, 'batch = tvm.ir.Var("batch", "int64")')
    return [*lines, f"return {call}, {{}}"]
