"""TensorFlow frozen graphs."""

from __future__ import annotations

from pathlib import Path

import tensorflow as tf
import tvm
from tvm import relay

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.imported import Imported


def load(request: ModelRequest, journal: Journal) -> Imported:
    journal.version("tensorflow", tf.__version__)
    graph = tf.compat.v1.GraphDef.FromString(Path(request.path).read_bytes())
    for node in graph.node:
        for newer_than_tvm in ("grad_a", "grad_b", "grad_x", "grad_y"):
            node.attr.pop(newer_than_tvm, None)
    shape = {
        node.name: [max(dim.size, 1) for dim in node.attr["shape"].shape.dim]
        for node in graph.node
        if node.op == "Placeholder"
    }
    used = {name.lstrip("^").split(":")[0] for node in graph.node for name in node.input}
    idle = ("Const", "Placeholder", "NoOp")
    outputs = [n.name for n in graph.node if n.name not in used and n.op not in idle]
    module, params = relay.frontend.from_tensorflow(graph, shape=shape, outputs=outputs)
    source_ops = {node.name: node.op for node in graph.node}
    return Imported(tvm.IRModule.from_expr(module["main"]), params, source_ops)
