"""What writing needs of Relay."""

from __future__ import annotations

from typing import Any, List

from tvm import relay

from partdiff.snapshot import INPUT, Graph, Tensor
from partdiff.worker.engines.relay.call_sites import RelayKeys, RelayWalk
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.values import span_names, tensors
from partdiff.worker.pipeline.call_sites import CallSite, Output
from partdiff.worker.process.patches import Patch

FROM_ONNX = Patch(
    "tvm.relay.frontend.onnx:GraphProto.from_onnx",
    "see the graph that it is given, for `partdiff fix`",
)


def outputs(module: Any) -> List[Output]:
    return RelayWalk(RelayKeys(), module).outputs


def type_of(site: CallSite, position: int) -> Tensor:
    types = tensors(site.expr._checked_type_)
    return types[position] if position < len(types) else Tensor()


def names_of(site: CallSite) -> List[str]:
    return [str(site.expr.name_hint)] if site.op == INPUT else span_names(site.expr.span)


def array_of(site: CallSite) -> Any:
    return site.expr.data.numpy()


def graph_of(module: Any, params: Any) -> Graph:
    return RelayReader(params, {}).read(relay.transform.InferType()(module)).graph
