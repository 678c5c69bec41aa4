"""What a script holds on Relax: which model it loads, and how it runs the backend."""

from __future__ import annotations

from pathlib import Path
from typing import List, Tuple

import tvm

from partdiff.codegen.interface import PipelineCode
from partdiff.codegen.pipeline import pipeline_code
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import WriteScript
from partdiff.snapshot import Settings
from partdiff.worker.emit import Reimport
from partdiff.worker.emit.script import script_model
from partdiff.worker.emit.script.script_model import ScriptModel


def model(request: ModelRequest, imported: Reimport, stem: Path) -> ScriptModel:
    if request.format == "onnx":
        return script_model.for_onnx(request, imported, stem)
    return script_model.for_tflite(request, imported, stem)


def pipeline(
    task: WriteScript, settings: Settings, imported: Reimport
) -> Tuple[PipelineCode, List[str]]:
    """The code, and what stands in for the real thing when it runs here."""
    has_sdk = tvm.get_global_func("relax.ext.openclml", allow_missing=True) is not None
    if settings.backend == "clml" and not has_sdk:
        what = "Qualcomm's SDK, which this TVM lacks: the last pass, RunCodegen, was skipped"
        return pipeline_code(settings), [what]
    return pipeline_code(settings), []
