"""What writing needs of Relay."""

from __future__ import annotations

from typing import Any, ContextManager, List

from tvm import relay

from partdiff.snapshot import INPUT, Graph, Tensor
from partdiff.worker.patches import Patch
from partdiff.worker.relay.call_sites import Keys, Output, Site, Walk, leaves
from partdiff.worker.relay.reader import Reader
from partdiff.worker.relay.values import span_names, tensors
from partdiff.worker.writing.overhearing import REASON, TFLITE, overhearing

_ONNX = Patch("tvm.relay.frontend.onnx:GraphProto.from_onnx", REASON)
_TENSORFLOW = Patch("tvm.relay.frontend.tensorflow:from_tensorflow", REASON)


def handing(format: str) -> ContextManager[List[Any]]:
    """Collects an ONNX graph, or a GraphDef with the shapes of its inputs and its outputs."""
    if format == "onnx":
        return overhearing(_ONNX, lambda _, graph, *rest, **named: (graph,))
    if format == "tflite":
        return overhearing(TFLITE, lambda buffer, _: (bytes(buffer),))
    return overhearing(_TENSORFLOW, lambda graph, shape, outputs: (graph, shape, outputs))


def outputs(module: Any) -> List[Output]:
    return leaves(Walk(Keys(), module).value(module["main"].body))


def type_of(site: Site, position: int) -> Tensor:
    types = tensors(site.expr._checked_type_)
    return types[position] if position < len(types) else Tensor()


def names_of(site: Site) -> List[str]:
    return [str(site.expr.name_hint)] if site.op == INPUT else span_names(site.expr.span)


def array_of(site: Site) -> Any:
    return site.expr.data.numpy()


def graph_of(module: Any, params: Any) -> Graph:
    return Reader(params, {}).read(relay.transform.InferType()(module)).graph
