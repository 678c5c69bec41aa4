"""TensorFlow graphs."""

from __future__ import annotations

import copy
import re
import traceback
from typing import Any, Tuple

import numpy as np
import tvm
from tvm import relay
from tvm.relay.frontend import tensorflow as frontend

from partdiff.catalog.requests import ModelRequest
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import tensorflow_modules, tf_control_flow, tf_graphs
from partdiff.worker.model_files.source import Source
from partdiff.worker.model_files.tf_file import read_graph
from partdiff.worker.relay.importers import opaque
from partdiff.worker.relay.importers.checked import checked, relay_shapes, users_names
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.relay.importers.tf_stand_ins import standing_in

_GRADIENT_HINTS = ("grad_a", "grad_b", "grad_x", "grad_y")
_RESPELLED = {"BatchMatMulV3": "BatchMatMulV2"}


def load(request: ModelRequest, journal: Journal) -> Imported:
    supported = {"Placeholder", "Const", *frontend._convert_map, *_RESPELLED, *tf_control_flow.OPS}
    source = read_graph(request, journal, supported)
    _mend(source, journal)
    flow = [node for node in source.model.node if node.op in tf_control_flow.OPS]
    if not flow:
        return checked(*_convert(source), source, journal)
    if all(map(_is_as_tensorflow_1_wrote_it, flow)):
        try:
            module, params = _convert(copy.deepcopy(source))
            relay.transform.InferType()(copy.copy(module))
        except Exception:  # TVM rebuilds loops and branches from names, and often fails to
            traceback.print_exc(limit=-3)
        else:
            scopes = [node.name.rpartition("/")[0] for node in flow if node.op == "Merge"]
            opaque.mention(scopes, journal, imported=True)
            return checked(module, params, source, journal)
    with standing_in(source, request.path) as names:
        opaque.mention(names, journal, imported=False)
        return checked(*_convert(source), source, journal)


def _convert(source: Source) -> Tuple[Any, Any]:
    with tensorflow_modules.for_importer(source.model), users_names(frontend, source.renamed):
        module, params = frontend.from_tensorflow(
            source.model, shape=relay_shapes(source), outputs=source.outputs
        )
    if any(node.op.startswith("TensorArray") for node in source.model.node):
        return relay.transform.RemoveUnusedFunctions()(module), params
    return tvm.IRModule.from_expr(module["main"]), params  # nothing else calls into the Prelude


def _is_as_tensorflow_1_wrote_it(node: Any) -> bool:
    if node.op in ("Merge", "Exit", "NextIteration"):
        return re.fullmatch(rf".+/{node.op}(_\d+)?", node.name) is not None
    return node.op in frontend._control_flow_nodes or node.op in frontend._convert_map


def _mend(source: Source, journal: Journal) -> None:
    nodes = tf_graphs.by_name(source.model)
    cures = set()
    for node in nodes.values():
        for key in _GRADIENT_HINTS:
            if key in node.attr:
                del node.attr[key]
                cures.add("dropped the gradient hints of MatMul, which TVM does not know")
        if node.op in _RESPELLED:
            cures.add(f"read {node.op} as {_RESPELLED[node.op]}")
            node.op = _RESPELLED[node.op]
        if node.op == "Conv2DBackpropInput" and node.attr["padding"].s == b"SAME":
            cures.add("told TVM the size of each transposed convolution's result")
            _give_result_size(node, nodes, source)
    for cure in sorted(cures):
        journal.applied(cure)


def _give_result_size(node: Any, nodes: tf_graphs.Nodes, source: Source) -> None:
    """Without it TVM pads by the operand's size, and comes out one short if that is odd."""
    sizes, _ = tf_graphs.origin(nodes, node.input[0])
    shape = source.shapes.get(node.name, [None])
    if sizes.op == "Const":
        tensor = sizes.attr["value"].tensor
        listed = np.frombuffer(tensor.tensor_content, "<i4").tolist() or list(tensor.int_val)
        if len(listed) == 4:
            shape = source.shapes[node.name] = [None, *listed[1:]]
    if len(shape) != 4 or None in shape[1:]:
        # The padding depends only on the size modulo the stride, which Keras makes 0.
        shape = list(node.attr["strides"].list.i)
    tf_graphs.set_shape(node.attr["_output_shapes"].list.shape.add(), shape)
