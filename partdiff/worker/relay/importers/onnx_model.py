"""ONNX."""

from __future__ import annotations

import types
from typing import Any

import onnx
from tvm.relay.frontend import onnx as frontend

from partdiff.catalog.requests import ModelRequest
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.onnx_file import read_onnx
from partdiff.worker.model_files.onnx_graphs import STANDARD, opset_of
from partdiff.worker.patches import AddedModule
from partdiff.worker.relay.importers import opaque
from partdiff.worker.relay.importers.checked import checked, relay_shapes
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.relay.importers.onnx_mends import REVIEWED_OPSET, graph, mended

# TVM goes by an operator's name alone, and would take a custom one for its standard namesake.
_DOMAINS = ("com.microsoft", "ai.onnx.ml", "ai.onnx.preview.training", "org.pytorch.aten")
_MAPPING = AddedModule("onnx.mapping", "give TVM a table of types that onnx no longer has")


def load(request: ModelRequest, journal: Journal) -> Imported:
    _restore_mapping(journal)
    known = frontend._get_convert_map(13)

    def supports(node: Any, opset: int) -> bool:
        if node.domain in STANDARD:
            return node.op_type in known or graph.definition(node, opset, known) is not None
        return node.op_type in known and node.domain in _DOMAINS

    source = read_onnx(request, journal, supports)
    model = source.model
    if opset_of(model) > REVIEWED_OPSET:
        journal.caveat(
            f"The model has ONNX opset {opset_of(model)}, and the import was checked up to "
            f"{REVIEWED_OPSET}. An operator that has changed since may be imported wrongly."
        )
    graph.expand(model, known, journal)
    graph.respell(model)
    graph.require_forms(model, request.path)
    with mended(request.path, journal):
        module, params = frontend.from_onnx(model, shape=relay_shapes(source))
    flow = [node.name for node in model.graph.node if node.op_type in ("If", "Loop")]
    if flow and opaque.has_control_flow(module):
        opaque.mention(flow, journal, imported=True)
    return checked(module, params, source, journal)


def _restore_mapping(journal: Journal) -> None:
    """TVM imports a module that onnx no longer has."""
    if hasattr(onnx, "mapping"):
        return
    mapping = types.ModuleType("onnx.mapping")
    vars(mapping)["TENSOR_TYPE_TO_NP_TYPE"] = {
        t: onnx.helper.tensor_dtype_to_np_dtype(t) for t in onnx.helper.get_all_tensor_dtypes()
    }
    _MAPPING.apply(mapping)
    journal.applied("stand-in for onnx.mapping")
