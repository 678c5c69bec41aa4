"""Converts a TensorFlow graph to TFLite, in a process of its own that needs no TVM."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any, Dict, List, Tuple

from partdiff.errors import PartdiffError
from partdiff.protocol.events import Converted, Raised, Read, Refused
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.codec import decode
from partdiff.worker.frontends.faults import Faults
from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.source import Source
from partdiff.worker.frontends.tensorflow import tensorflow_modules, tf_control_flow, tf_spellings
from partdiff.worker.frontends.tensorflow.tf_file import read_graph
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

_Nodes = Dict[str, Tuple[str, str, str]]


def main() -> None:
    """The request is on standard input. The arguments are descriptors for events and the model."""
    events, output = map(int, sys.argv[1:])
    journal, request = Journal(events), decode(ModelRequest, json.load(sys.stdin))
    try:
        content, nodes = as_tflite(request, journal)
        with os.fdopen(output, "wb") as file:
            file.write(content)
        journal.send(Read([tensorflow_modules.full().__file__]))  # for the cache
        journal.send(Converted(nodes))
    except PartdiffError as error:
        journal.send(Refused(str(error)))
    except Exception as error:
        journal.send(Raised(describe(error)[0]))
        raise
    os._exit(0)  # TensorFlow's destructors are slow


def as_tflite(request: ModelRequest, journal: Journal) -> Tuple[bytes, _Nodes]:
    """The TFLite file, and the nodes of the graph that it was converted from."""
    source = read_graph(request, journal)
    faults, count = Faults(), len(source.model.node)
    tf_spellings.work_around_converter(source, faults)
    if len(source.model.node) > count:
        tf_control_flow.prune(source.model, source.outputs, request.path)  # it sorts the nodes
    faults.tell(journal)
    nodes = _nodes(source)
    return _convert(source, request), nodes


def _nodes(source: Source) -> _Nodes:
    """Each node's name in the user's file, its operator, and the node of its first operand."""
    constant = set()
    for node in source.model.node:
        if node.op != "Placeholder" and all(_node(name) in constant for name in node.input):
            constant.add(node.name)
    return {
        node.name: (
            source.renamed.get(node.name, node.name),
            node.op,
            next((_node(name) for name in node.input if _node(name) not in constant), ""),
        )
        for node in source.model.node
        if node.name not in constant
    }


def _node(tensor: str) -> str:
    return tensor.partition(":")[0]


def _convert(source: Source, request: ModelRequest) -> bytes:
    tf = tensorflow_modules.full()

    def tensors(names: Any) -> Any:
        return [graph.get_tensor_by_name(n if ":" in n else f"{n}:0") for n in names]

    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(source.model, name="")
        inputs, outputs = tensors(source.inputs), tensors(source.outputs)
        converter = tf.compat.v1.lite.TFLiteConverter(source.model, inputs, outputs)
        converter.allow_custom_ops = request.stand_in
        return converter.convert()
    except Exception as error:
        lacking = re.search(r"^(?:TF Select|Custom) ops: (.+)", str(error), re.MULTILINE)
        first = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
        cause = _lacks(source, lacking[1].split(", ")) if lacking else first.rstrip(".")
        if "(at " not in cause and (blamed := _blamed(source, str(error))):
            cause += f" (at {listed(blamed)})"
        first_way = "Pass --stand-in, cut" if lacking else "Cut"
        raise PartdiffError(
            f"{request.path}: Relax reads TensorFlow graphs through the TFLite converter, which "
            f"failed: {cause}. {first_way} the graph with --output-node, export it as ONNX, or "
            "use --engine relay."
        ) from None


def _blamed(source: Source, message: str) -> List[str]:
    """The nodes that the converter's message gives as places."""
    quoted = set(re.findall(r'"([^"]+)"', " ".join(re.findall(r"loc\(.*?\): ", message))))
    return [source.renamed.get(n.name, n.name) for n in source.model.node if n.name in quoted]


def _lacks(source: Source, ops: List[str]) -> str:
    places = {op: [n.name for n in source.model.node if n.op == op] for op in ops}
    named = {op: listed(source.renamed.get(name, name) for name in places[op]) for op in ops}
    return "TFLite has no " + "; ".join(f"{op} (at {named[op]})" if named[op] else op for op in ops)
