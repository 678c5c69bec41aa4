"""What writing needs of Relax."""

from __future__ import annotations

from typing import Any, List

import numpy as np

from partdiff.snapshot import INPUT, Graph, Tensor
from partdiff.worker.engines.relax.call_sites import RelaxKeys, RelaxWalk
from partdiff.worker.engines.relax.reader import RelaxReader
from partdiff.worker.engines.relax.values import plain, tensor_of
from partdiff.worker.pipeline.call_sites import CallSite, Output
from partdiff.worker.process.patches import Patch

FROM_ONNX = Patch(
    "tvm.relax.frontend.onnx.onnx_frontend:ONNXGraphImporter.from_onnx",
    "see the graph that it is given, for `partdiff fix`",
)


def outputs(module: Any) -> List[Output]:
    return RelaxWalk(RelaxKeys(), module).outputs


def type_of(site: CallSite, position: int) -> Tensor:
    return site.types[position] if position < len(site.types) else Tensor()


def names_of(site: CallSite) -> List[str]:
    return [str(site.expr.name)] if site.op == INPUT else []


def array_of(site: CallSite) -> Any:
    """A shape or a number counts as a constant too."""
    tensor = tensor_of(site.expr)
    return np.asarray(plain(site.expr)) if tensor is None else tensor.numpy()


def graph_of(module: Any, params: Any) -> Graph:
    return RelaxReader(module, {}).read(module).graph
