"""ONNX."""

from __future__ import annotations

from typing import Any

from tvm.relax.frontend.onnx import onnx_frontend

from partdiff.catalog.requests import ModelRequest
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.onnx_file import read_onnx
from partdiff.worker.model_files.onnx_graphs import opset_of
from partdiff.worker.relax.importers.imported import Imported, Source


def load(request: ModelRequest, journal: Journal) -> Imported:
    known = {*onnx_frontend._get_convert_map(), "If", "Constant"}
    model = read_onnx(request, journal, lambda node, _: node.op_type in known).model
    # What `from_onnx` does, but with the importer's table of tensors left within reach.
    importer = onnx_frontend.ONNXGraphImporter(None, None)
    module = importer.from_onnx(model.graph, opset_of(model))
    tensors: dict[str, Any] = importer._nodes
    results = [(Source(value.name, ""), tensors[value.name]) for value in model.graph.input]
    results += [
        (Source(node.name, node.op_type), tensors.get(name))
        for node in model.graph.node
        for name in node.output
    ]
    return Imported(module, results)
