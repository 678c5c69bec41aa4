"""Slims a model with onnxslim. `answer` does so for the worker that holds TVM."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import onnx

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import Numerics
from partdiff.snapshot.codec import decode
from partdiff.worker.emit.onnx import storage
from partdiff.worker.emit.onnx.check import OriginalFile
from partdiff.worker.emit.onnx.interface import ModelInputs
from partdiff.worker.emit.onnx.runs import RuntimeRefusalError
from partdiff.worker.frontends.onnx.onnx_weights import read_whole, weight_bytes
from partdiff.worker.process.journal import Journal


def slimmed(model: onnx.ModelProto) -> onnx.ModelProto:
    import onnxslim  # slow to load, and seldom needed

    return onnxslim.slim(copy.deepcopy(model))


def answer(question: Any, output: Path, journal: Journal) -> Numerics:
    """For `own_python.ask`: write the slimmed model, and compare it with the original."""
    request = decode(ModelRequest, question)
    original = read_whole(request.path, journal)
    if weight_bytes(original) > storage.MOST_BYTES_IN_ONE_FILE:
        raise ValueError("onnxslim is given models of up to 2 GB only")
    output.write_bytes(slimmed(original).SerializeToString())
    try:
        judge = OriginalFile(request.path, ModelInputs(request), {})
    except RuntimeRefusalError as refusal:
        return Numerics("not-run", reason=str(refusal))
    return judge.compare(str(output)).numerics
