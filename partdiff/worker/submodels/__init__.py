"""Cuts submodels out of a model: ONNX from an ONNX file. An engine may cut other formats."""

from __future__ import annotations

import base64
import dataclasses
import os
import tempfile

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.submodels import Cutter, SubmodelFile
from partdiff.worker.process.journal import Journal


def cutter_for_onnx(request: ModelRequest, journal: Journal, engine: str) -> Cutter:
    if request.format != "onnx":
        raise PartdiffError(
            f"{request.path}: the {engine} engine can cut only ONNX into submodels. "
            "Export the model to ONNX, or narrow it down with --shape and --output-node."
        )
    from partdiff.worker.submodels.onnx_cutter import OnnxCutter  # other formats need no onnx

    return OnnxCutter(request, journal)


def as_request(file: SubmodelFile, whole: ModelRequest, journal: Journal) -> ModelRequest:
    """For the import that follows. The file has no name, and ends with this process."""
    with tempfile.TemporaryFile() as stream:
        stream.write(base64.b64decode(file.content))
        path = f"/dev/fd/{os.dup(stream.fileno())}"
    journal.stage("import")
    return dataclasses.replace(
        whole, path=path, format=file.format, shapes={}, outputs=[], stored_import=""
    )
