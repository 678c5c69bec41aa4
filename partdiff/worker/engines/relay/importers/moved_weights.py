"""Moves an ONNX model's weights into TVM's arrays before the import, which would hold both."""

from __future__ import annotations

import math
from typing import Any, ContextManager, Dict

import onnx
from tvm.relay.frontend import onnx as frontend

from partdiff.worker.process.patches import Patch

_PARSE = Patch("tvm.relay.frontend.onnx:GraphProto._parse_array", "hand it the moved weights")
_MARK = "moved by partdiff"
_LARGE = 1 << 12  # bytes


class MovedWeights:
    def __init__(self) -> None:
        self._arrays: Dict[str, Any] = {}

    def out_of(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """A copy without them. Protobuf frees no field until the whole message is dropped."""
        parse, self._arrays = _PARSE.current(), {}
        light = onnx.ModelProto(**_fields(model, without="graph"))
        light.graph.CopyFrom(onnx.GraphProto(**_fields(model.graph, without="initializer")))
        for tensor in model.graph.initializer:
            if _is_large_and_whole(tensor):
                self._arrays[tensor.name] = parse(frontend.GraphProto, tensor)
                light.graph.initializer.add(name=tensor.name, doc_string=_MARK)
            else:
                light.graph.initializer.append(tensor)
        return light

    def given_to_tvm(self) -> ContextManager[None]:
        stock = _PARSE.current()

        def parse(importer: Any, tensor: onnx.TensorProto) -> Any:
            is_moved = tensor.doc_string == _MARK and tensor.name in self._arrays
            return self._arrays[tensor.name] if is_moved else stock(importer, tensor)

        return _PARSE.applied(parse)


def _fields(message: Any, without: str) -> Dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != without}


def _is_large_and_whole(tensor: onnx.TensorProto) -> bool:
    """A damaged one stays, so that the import fails on it in the usual way."""
    size = 4 * math.prod(tensor.dims)
    is_float = tensor.data_type == onnx.TensorProto.FLOAT and min(tensor.dims, default=0) > 0
    return is_float and size >= _LARGE and len(tensor.raw_data) == size
