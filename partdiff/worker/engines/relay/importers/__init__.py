"""Model files to Relay, through TVM's own importers."""

from __future__ import annotations

import importlib

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.frontends.onnx import slimming
from partdiff.worker.process.journal import Journal

_MODULES = {
    "onnx": "onnx_model",
    "graphdef": "frozen_graph",
    "pbtxt": "frozen_graph",
    "saved_model": "frozen_graph",
    "tflite": "tflite_model",
    "module": "live_module",
    "rebuilt": "rebuilt",
}


def import_model(request: ModelRequest, journal: Journal) -> ImportedRelay:
    importer = importlib.import_module(f"{__name__}.{_MODULES[request.format]}")
    return slimming.imported(importer.load, request, journal)
