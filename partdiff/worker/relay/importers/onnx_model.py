"""ONNX."""

from __future__ import annotations

import sys
import types
from typing import Any

import onnx
from tvm.relay.frontend import onnx as frontend

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.checked import checked, mention_control_flow, relay_shapes
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.sources.onnx_file import read_onnx
from partdiff.worker.sources.onnx_graphs import branches


def load(request: ModelRequest, journal: Journal) -> Imported:
    _restore_mapping(journal)
    known = frontend._get_convert_map(13)

    def supports(node: Any, opset: int) -> bool:
        return node.op_type in known

    source = read_onnx(request, journal, supports)
    module, params = frontend.from_onnx(source.model, shape=relay_shapes(source))
    mention_control_flow([n.name for n in source.model.graph.node if branches(n)], journal)
    return checked(module, params, source, journal)


def _restore_mapping(journal: Journal) -> None:
    """TVM imports a module that onnx no longer has."""
    if hasattr(onnx, "mapping"):
        return
    mapping = types.ModuleType("onnx.mapping")
    vars(mapping)["TENSOR_TYPE_TO_NP_TYPE"] = {
        t: onnx.helper.tensor_dtype_to_np_dtype(t) for t in onnx.helper.get_all_tensor_dtypes()
    }
    sys.modules["onnx.mapping"] = mapping
    journal.applied("stand-in for onnx.mapping")
