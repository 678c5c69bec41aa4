"""Model files to Relax, through TVM's own importers."""

from __future__ import annotations

import importlib

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relax.importers.imported import ImportedRelax
from partdiff.worker.frontends.onnx import slimming
from partdiff.worker.frontends.source import mention_unknown_sizes
from partdiff.worker.process.journal import Journal

_MODULES = {
    "onnx": "onnx_model",
    "tflite": "tflite_model",
    "graphdef": "frozen_graph",
    "pbtxt": "frozen_graph",
    "saved_model": "frozen_graph",
}


def import_model(request: ModelRequest, journal: Journal) -> ImportedRelax:
    if request.format not in _MODULES:
        raise PartdiffError(
            f"{request.path}: the Relax engine reads ONNX, TFLite and TensorFlow models, "
            "and this is a Relay module. Use --engine relay."
        )
    try:
        importer = importlib.import_module(f"{__name__}.{_MODULES[request.format]}")
    except ModuleNotFoundError as error:
        raise PartdiffError(
            f"{request.path}: reading it needs the package '{error.name}', which the worker's "
            "Python does not have. Install it there, or leave out --python."
        ) from None
    imported = slimming.imported(importer.load, request, journal)
    mention_unknown_sizes(imported.of_unknown_size(), journal)
    return imported
