"""Rewrites an ONNX model so that TVM's own importer reads it correctly. Needs only onnx and numpy.

Each module here holds the mends of one family of operators. A mend leaves a node alone unless
stock TVM refuses or misreads it.
"""

from __future__ import annotations

from typing import List

import onnx

from partdiff.snapshot import ImporterFault
from partdiff.worker.model_files.onnx_graphs import graphs, opset_of
from partdiff.worker.model_files.onnx_mends import (  # noqa: F401  (each declares its mends)
    attention,
    axes,
    definitions,
    elements,
    fused,
    limits,
    quantised,
    recurrent,
    resize,
    spellings,
    windows,
)
from partdiff.worker.model_files.onnx_mends.structure import straighten
from partdiff.worker.model_files.onnx_mends.walk import Walk

REVIEWED_OPSET = 29


def apply_workarounds(
    model: onnx.ModelProto, engine: str = "relay", *, fold_shapes: bool = False
) -> List[ImporterFault]:
    """Change the model in place, so that it computes the same. Returns the faults that it avoids.

    Inputs, outputs, tensor names, metadata and all other nodes stay as they are. A rewrite uses
    only the sizes that the model fixes. What has no equivalent stays too, and is no listed fault.

    `fold_shapes` also replaces shape arithmetic by constants. Only a failed import shows that
    this is needed: it is when a snapshot has a fault whose workaround is `FOLD_SHAPES`.
    """
    faults = straighten(model, engine, "the ONNX model")
    walk = Walk(model, engine).run(fold=fold_shapes)
    if walk.changed and opset_of(model) < 9:
        _store_integer_constants(model)
    return faults + walk.faults


def _store_integer_constants(model: onnx.ModelProto) -> None:
    """Before opset 9 a Constant node holds only floats, while a weight may have any type."""
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    for graph in graphs(model.graph):
        for index, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "Constant" and node.attribute[0].t.data_type not in floats:
                graph.initializer.append(node.attribute[0].t)
                graph.initializer[-1].name = node.output[0]
                del graph.node[index]
                model.ir_version = max(model.ir_version, 4)  # before, weights had to be inputs
