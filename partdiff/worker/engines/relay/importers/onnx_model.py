"""ONNX."""

from __future__ import annotations

import functools
import types
from typing import Any, Dict, Tuple

import onnx
import tvm
from tvm import relay
from tvm.relay.frontend import common
from tvm.relay.frontend import onnx as frontend

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import ImporterFault
from partdiff.worker.engines.relay.importers import opaque
from partdiff.worker.engines.relay.importers.checked import (
    checked,
    relay_shapes,
    telling_type_errors,
)
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.importers.moved_weights import MovedWeights
from partdiff.worker.engines.relay.speedups import TESTED_WITH
from partdiff.worker.frontends.onnx.onnx_blame import OnnxImporter
from partdiff.worker.frontends.onnx.onnx_import import import_onnx
from partdiff.worker.frontends.onnx.onnx_stand_ins import STAND_IN, described
from partdiff.worker.frontends.onnx.slow_import import ImportProgress
from partdiff.worker.frontends.source import Source
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import AddedModule, Patch

_MAPPING = AddedModule("onnx.mapping", "give TVM a table of types that onnx no longer has")
_CONVERTERS = Patch(
    "tvm.relay.frontend.onnx:_get_convert_map",
    "import opaque nodes, and the forms of GridSample that ONNX cannot spell for TVM",
)
_CONVERT_NODE = Patch(
    "tvm.relay.frontend.onnx:GraphProto._convert_operator", "show how far an import has come"
)
_GRID_SAMPLE = (
    "lacks volumes and the mode 'cubic'",
    "convert it to relay.image.grid_sample yourself, as no ONNX node does that",
)


def load(request: ModelRequest, journal: Journal) -> ImportedRelay:
    if restore_mapping():
        journal.applied("stand-in for onnx.mapping")
    stock = _CONVERTERS.current()
    sampled: Dict[str, None] = {}

    @functools.lru_cache(maxsize=None)
    def converters(opset: int) -> Dict[str, Any]:
        known = {**stock(opset), STAND_IN: _stand_in}
        if opset >= 20 and "GridSample" in known:
            known["GridSample"] = functools.partial(_grid_sample, known["GridSample"], sampled)
        return known

    importer = OnnxImporter("relay", stock(13), functools.partial(_convert, journal))
    weights = MovedWeights()
    if not (request.stock or request.to_be_saved) and tvm.__version__ == TESTED_WITH:
        importer = importer._replace(lighten=weights.out_of)
    with _CONVERTERS.applied(converters), weights.given_to_tvm():
        source, (module, params) = import_onnx(request, journal, importer)
    if sampled:
        journal.importer_fault(ImporterFault(list(sampled), "GridSample", "refuses", *_GRID_SAMPLE))
    flow = [node.name for node in source.model.graph.node if node.op_type in ("If", "Loop")]
    if flow and opaque.has_control_flow(module):
        opaque.mention(flow, journal, imported=True)
    return checked(module, params, source, journal)


def _convert(journal: Journal, model: Any, source: Source) -> Tuple[Any, Dict[str, Any]]:
    progress, stock = ImportProgress(model, journal), _CONVERT_NODE.current()

    def convert_node(*arguments: Any) -> Any:
        progress.advance()
        return stock(*arguments)

    with telling_type_errors(), _CONVERT_NODE.applied(convert_node):
        return frontend.from_onnx(model, shape=relay_shapes(source))


def _stand_in(inputs: Any, attrs: Dict[str, Any], _: Any) -> Any:
    kind, results = described(attrs)
    call = opaque.stand_in(kind, list(inputs), results)
    return call if len(results) > 1 else call[0]


def _grid_sample(
    stock: Any, names: Dict[str, None], inputs: Any, attrs: Dict[str, Any], params: Any
) -> Any:
    """Opset 20 renamed 'bicubic' and added volumes, so no valid node gets them past TVM."""
    rank, cubic = len(common.infer_shape(inputs[0])), attrs.get("mode") == b"cubic"
    if rank == 4 and not cubic:
        return stock(inputs, attrs, params)
    names[attrs["tvm_custom"]["name"]] = None
    return relay.image.grid_sample(
        inputs[0],
        relay.transpose(inputs[1], [0, rank - 1, *range(1, rank - 1)]),
        "bicubic" if cubic else attrs.get("mode", b"bilinear").decode(),
        "NCDHW" if rank == 5 else "NCHW",
        attrs.get("padding_mode", b"zeros").decode(),
        bool(attrs.get("align_corners")),
    )


def restore_mapping() -> bool:
    """TVM imports a module that onnx no longer has."""
    if hasattr(onnx, "mapping"):
        return False
    mapping = types.ModuleType("onnx.mapping")
    vars(mapping)["TENSOR_TYPE_TO_NP_TYPE"] = {
        t: onnx.helper.tensor_dtype_to_np_dtype(t) for t in onnx.helper.get_all_tensor_dtypes()
    }
    _MAPPING.apply(mapping)
    return True
