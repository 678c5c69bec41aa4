"""Finds the node on which one of TVM's ONNX importers fails."""

from __future__ import annotations

import traceback
from typing import Any, Callable, Collection, NamedTuple, Tuple

import onnx

from partdiff.worker.frontends.onnx.onnx_graphs import reads
from partdiff.worker.frontends.source import Source
from partdiff.worker.process.failures import describe


class OnnxImporter(NamedTuple):
    engine: str
    converters: Collection[str]
    convert: Callable[[Any, Source], Any]
    """Imports a ModelProto, which may be only the beginning of the source's."""
    lighten: Callable[[Any], Any] = lambda model: model
    """Gives the ModelProto to keep and convert in place of this one, which is dropped."""


def first_failure(source: Source, importer: OnnxImporter, error: Exception) -> Tuple[int, str]:
    """The position of the node that made an import fail, and TVM's words."""
    nodes = list(source.model.graph.node)
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    at = next(
        (f.f_locals.get("node") for f in frames if f.f_code.co_name == "_construct_nodes"), None
    )
    bad = next(
        (i for i, node in enumerate(nodes) if at and node.output == at.output), len(nodes) - 1
    )
    # Relax checks each node as it goes. Relay may notice a wrong type only much later.
    good = -1 if importer.engine == "relay" else bad - 1
    middle = bad - 1
    while good + 1 < bad:
        try:
            importer.convert(_beginning(source.model, middle + 1), source)
            good = middle
        except Exception as earlier:
            bad, error = middle, earlier
        middle = (good + bad) // 2
    return bad, describe(error)[0]


def _beginning(model: Any, count: int) -> Any:
    part = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    nodes, graph = model.graph.node[:count], part.graph
    read = {name for node in nodes for name in reads(node)}
    graph.node.extend(nodes)
    graph.input.extend(model.graph.input)
    graph.initializer.extend(tensor for tensor in model.graph.initializer if tensor.name in read)
    for node in nodes:
        if read.isdisjoint(node.output):
            graph.output.add(name=next(filter(None, node.output)))
    return part
