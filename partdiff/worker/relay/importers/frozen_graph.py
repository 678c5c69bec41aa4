"""TensorFlow graphs."""

from __future__ import annotations

from typing import Any

import tvm
from tvm.relay.frontend import tensorflow as frontend

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.checked import checked, relay_shapes, users_names
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.sources import tensorflow_modules
from partdiff.worker.sources.tf_file import read_graph

_NEWER_THAN_TVM = ("grad_a", "grad_b", "grad_x", "grad_y")


def load(request: ModelRequest, journal: Journal) -> Imported:
    supported = {"Placeholder", "Const", *frontend._convert_map, *frontend._control_flow_nodes}
    source = read_graph(request, journal, supported)
    _mend(source.model, journal)
    with tensorflow_modules.for_importer(source.model), users_names(frontend, source.renamed):
        module, params = frontend.from_tensorflow(
            source.model, shape=relay_shapes(source), outputs=source.outputs
        )
    return checked(tvm.IRModule.from_expr(module["main"]), params, source, journal)


def _mend(graph: Any, journal: Journal) -> None:
    for node in graph.node:
        for key in _NEWER_THAN_TVM:
            if key in node.attr:
                del node.attr[key]
                journal.applied("dropped the gradient hints of MatMul, which TVM does not know")
