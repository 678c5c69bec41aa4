"""ONNX."""

from __future__ import annotations

import sys
import types

import onnx
from tvm import relay

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.imported import Imported


def load(request: ModelRequest, journal: Journal) -> Imported:
    journal.version("onnx", onnx.__version__)
    mapping = types.ModuleType("onnx.mapping")
    vars(mapping)["TENSOR_TYPE_TO_NP_TYPE"] = {
        t: onnx.helper.tensor_dtype_to_np_dtype(t) for t in onnx.helper.get_all_tensor_dtypes()
    }
    sys.modules["onnx.mapping"] = mapping
    journal.applied("stand-in for onnx.mapping")
    model = onnx.load(request.path)
    for node in model.graph.node:
        node.name = node.name or node.output[0]
    weights = {tensor.name for tensor in model.graph.initializer}
    shape = {
        value.name: [dim.dim_value or 1 for dim in value.type.tensor_type.shape.dim]
        for value in model.graph.input
        if value.name not in weights
    }
    source_ops = {node.name: node.op_type for node in model.graph.node}
    module, params = relay.frontend.from_onnx(model, shape=shape)
    return Imported(module, params, source_ops)
