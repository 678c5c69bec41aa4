"""ONNX."""

from __future__ import annotations

import functools
from typing import Any, Dict, Tuple

from tvm.relax.frontend.onnx import onnx_frontend

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relax.importers import opaque
from partdiff.worker.engines.relax.importers.imported import FileNode, ImportedRelax
from partdiff.worker.engines.relax.values import tensor_type
from partdiff.worker.frontends.onnx.onnx_blame import OnnxImporter
from partdiff.worker.frontends.onnx.onnx_graphs import opset_of
from partdiff.worker.frontends.onnx.onnx_import import import_onnx
from partdiff.worker.frontends.onnx.onnx_stand_ins import STAND_IN, described, has_unknown_sizes
from partdiff.worker.frontends.onnx.slow_import import ImportProgress
from partdiff.worker.frontends.source import agree, mention_mismatches, mention_unknown_sizes
from partdiff.worker.process.journal import Journal


class _GraphImporter(onnx_frontend.ONNXGraphImporter):
    progress: ImportProgress

    def _check_for_unsupported_ops(self, graph: Any) -> None:
        """That is done before, and stand-ins are none of TVM's operators."""

    def _convert_operator(self, op_name: str, inputs: Any, attrs: Any, opset: int) -> Any:
        self.progress.advance()
        if op_name != STAND_IN:
            return super()._convert_operator(op_name, inputs, attrs, opset)
        return opaque.stand_in(self.bb, list(inputs), described(attrs)[1])


def load(request: ModelRequest, journal: Journal) -> ImportedRelax:
    known = {*onnx_frontend._get_convert_map(), "If"}
    source, (module, tensors) = import_onnx(
        request, journal, OnnxImporter("relax", known, functools.partial(_convert, journal))
    )
    graph = source.model.graph
    results = [(FileNode(value.name, ""), tensors[value.name]) for value in graph.input]
    results += [
        (FileNode(node.name, source.ops.get(node.name, node.op_type)), tensors.get(name))
        for node in graph.node
        for name in node.output
    ]
    mismatches = []
    for name, own in zip(source.outputs, source.output_shapes):
        found = tensor_type(getattr(tensors[name], "ty", None))
        if own is not None and found.dtype and not agree(list(found.shape), own):
            mismatches.append((name, list(found.shape), own))
    mention_mismatches(mismatches, journal)
    mention_unknown_sizes([node.name for node in graph.node if has_unknown_sizes(node)], journal)
    return ImportedRelax(module, results)


def _convert(journal: Journal, model: Any, _: Any) -> Tuple[Any, Dict[str, Any]]:
    """What `from_onnx` does, but with the importer's table of tensors left within reach."""
    importer = _GraphImporter(None, None)
    importer.progress = ImportProgress(model, journal)
    return importer.from_onnx(model.graph, opset_of(model)), importer._nodes
