"""The model as a session is given it: a small file, with the large weights in another beside it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Optional

import onnx

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.onnxruntime import tensor_types
from partdiff.worker.frontends.onnx.onnx_file import read_as_written
from partdiff.worker.frontends.onnx.onnx_graphs import SMALL, opset_of
from partdiff.worker.frontends.onnx.onnx_weights import map_weights
from partdiff.worker.process.journal import Journal

LEAST_EXTERNAL_BYTES = 8 * SMALL + 64
"""Shapes, axes and scales stay in the model, where ONNX's inference can read them."""


@dataclass
class SavedModel:
    path: Path
    proto: onnx.ModelProto

    @functools.cached_property
    def types(self) -> Dict[str, onnx.TypeProto]:
        return tensor_types.of_file(self.proto, self.path)

    @property
    def opset(self) -> int:
        return opset_of(self.proto)

    @property
    def inputs(self) -> List[onnx.ValueInfoProto]:
        weights = {tensor.name for tensor in self.proto.graph.initializer}
        return [value for value in self.proto.graph.input if value.name not in weights]

    def weight(self, name: str) -> Optional[Any]:
        """The value of a stored tensor or of a Constant node."""
        if name in self._on_disk:
            return self._on_disk[name]
        tensor = self._tensors.get(name)
        return None if tensor is None else onnx.numpy_helper.to_array(tensor)

    @functools.cached_property
    def _loaded(self) -> onnx.ModelProto:
        return onnx.ModelProto.FromString(self.path.read_bytes())

    @functools.cached_property
    def _on_disk(self) -> Dict[str, Any]:
        return map_weights(self._loaded, str(self.path), 0)

    @functools.cached_property
    def _tensors(self) -> Dict[str, onnx.TensorProto]:
        return constants_of(self._loaded.graph)


def saved(request: ModelRequest, folder: Path, journal: Journal) -> SavedModel:
    """A session writes beside its model, so it never gets the user's own file."""
    model, path = read_as_written(request, journal), folder / "model.onnx"
    onnx.save_model(
        model,
        path,
        save_as_external_data=True,
        location="weights",
        size_threshold=LEAST_EXTERNAL_BYTES,
    )
    # Read anew, since the old message keeps the memory of the weights.
    return SavedModel(path, onnx.ModelProto.FromString(path.read_bytes()))


def constants_of(graph: onnx.GraphProto) -> Dict[str, onnx.TensorProto]:
    """The stored tensors, and the results of Constant nodes that hold one."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return found
