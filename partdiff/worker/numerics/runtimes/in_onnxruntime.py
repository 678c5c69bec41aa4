"""An ONNX file in onnxruntime, with its optimisations off."""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Union

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends import input_shapes
from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.frontends.onnx import onnx_graphs
from partdiff.worker.frontends.onnx.onnx_file import read_onnx
from partdiff.worker.frontends.onnx.onnx_sessions import session_options
from partdiff.worker.frontends.onnx.onnx_weights import map_weights
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.runtimes import onnx_precision
from partdiff.worker.numerics.runtimes.file_graph import FileGraph, OpenFile, Session
from partdiff.worker.numerics.runtimes.messages import FileInput, Precision, QuantisationParameters
from partdiff.worker.numerics.runtimes.onnx_saturation import avoid_saturation
from partdiff.worker.process.journal import Journal

_LARGE = 1 << 14
"""A weight with more elements is fed like an input: protobuf would copy it, and holds only 2 GB."""
_FEW = 8


def open_file(request: ModelRequest, journal: Journal) -> OpenFile:
    graph = OnnxFileGraph(request, journal)
    return OpenFile("onnxruntime", onnxruntime, [graph], graph.outputs, graph.integers())


class OnnxFileGraph(FileGraph):
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._model = onnx.ModelProto.FromString(Path(request.path).read_bytes())
        mapped = map_weights(self._model, request.path, least_bytes=16 * _LARGE)
        graph = self._model.graph
        self._parts = [*graph.initializer, *graph.sparse_initializer, *graph.node]
        names = [t.name for t in graph.initializer] + [
            s.values.name for s in graph.sparse_initializer
        ]
        self.steps = [DataflowNode(name, "", (), [name]) for name in names]
        self.steps += map(onnx_graphs.step_of, graph.node, onnx_graphs.labels(graph))
        self._arrays = {step: mapped[name] for step, name in enumerate(names) if name in mapped}
        # Which tensors the user means, and at which sizes, is settled as it is for the import.
        declared = {value.name: value for value in graph.input if value.name not in names}
        tables = [{name: name for name in declared}]
        is_whole = not request.outputs and set(request.shapes) <= set(declared)
        if is_whole:
            given = input_shapes.given_shapes(request, tables)
            self.inputs = {name: _input(value, given.get(name)) for name, value in declared.items()}
            self.outputs = [value.name for value in graph.output]
        else:
            source = read_onnx(request, journal)
            self.inputs = {
                value.name: _input(declared.get(value.name, value), source.inputs[value.name])
                for value in source.model.graph.input
            }
            self.outputs = source.outputs

    def integers(self) -> List[int]:
        tensors = [*self._model.graph.initializer]
        tensors += [
            a.t for node in self._model.graph.node for a in node.attribute if a.HasField("t")
        ]
        small = (t for t in tensors if math.prod(t.dims) <= _FEW and t.data_type == t.INT64)
        return sorted({int(value) for each in small for value in numpy_helper.to_array(each).flat})

    def precision(self) -> Precision:
        return onnx_precision.precision(self._model)

    def quantisation(self) -> Dict[str, QuantisationParameters]:
        return onnx_precision.quantisation(self._model.graph, self._scalar)

    def _scalar(self, name: str) -> Optional[Array]:
        """The value of a constant that has one element."""
        if name not in self.writers:
            return None
        part = self._parts[self.writers[name]]
        if isinstance(part, onnx.TensorProto):
            return self._array(self.writers[name]) if math.prod(part.dims) == 1 else None
        if not isinstance(part, onnx.NodeProto) or part.op_type not in ("Constant", "Identity"):
            return None
        if part.op_type == "Identity":  # PyTorch's exporter shares equal constants in this way
            return self._scalar(part.input[0])
        value = helper.get_attribute_value(part.attribute[0])
        array = (
            numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)
        )
        return array if array.size == 1 else None

    def spelling(self, step: int) -> bytes:
        part = self._parts[step]
        if isinstance(part, onnx.TensorProto):
            array = self._array(step)
            if array.dtype == object:
                content = repr(array.tolist()).encode()
            else:  # without a copy, since one weight may have gigabytes
                content = hashlib.sha256(array.reshape(-1).view(np.uint8).data).digest()
            return repr((part.data_type, array.shape)).encode() + content
        if not isinstance(part, onnx.NodeProto):
            return part.SerializeToString()
        attributes = sorted(each.SerializeToString() for each in part.attribute)
        versions = [each.version for each in self._model.opset_import if each.domain == part.domain]
        is_call = any(each.domain == part.domain for each in self._model.functions)
        functions = [each.SerializeToString() for each in self._model.functions if is_call]
        given = [bool(name) for name in part.input], [bool(name) for name in part.output]
        return repr((part.domain, part.op_type, versions, given, attributes, functions)).encode()

    def session(self, steps: Sequence[int], dtypes: Dict[str, str], wanted: List[str]) -> Session:
        model = onnx.ModelProto(
            ir_version=max(self._model.ir_version, 4),  # before that, weights had to be inputs
            opset_import=self._model.opset_import,
            functions=self._model.functions,
        )
        graph, fed = model.graph, {}
        graph.name = "excerpt"
        for step in steps:
            part = self._parts[step]
            if isinstance(part, onnx.NodeProto):
                node = graph.node.add()
                node.CopyFrom(part)
                node.name = f"{step} {self.steps[step].name}"  # onnxruntime wants them unique
                node.output[:] = [f"{n} (unused)" if n in dtypes else n for n in node.output]
            elif isinstance(part, onnx.SparseTensorProto):
                graph.sparse_initializer.append(part)
            elif math.prod(part.dims) > _LARGE and self._array(step).dtype.isbuiltin == 1:
                fed[part.name] = self._array(step)
            else:
                graph.initializer.append(part)
        for name, dtype in {**dtypes, **{name: a.dtype.name for name, a in fed.items()}}.items():
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            graph.input.append(helper.make_tensor_value_info(name, element, None))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
        avoid_saturation(graph)
        options = session_options()
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return lambda given: session.run(wanted, {**fed, **given})

    def _array(self, step: int) -> Any:
        if step not in self._arrays:
            self._arrays[step] = numpy_helper.to_array(self._parts[step])
        return self._arrays[step]


def _input(value: Any, given: Any) -> FileInput:
    kind = value.type.tensor_type
    declared: List[Union[int, str, None]] = [
        dim.dim_value if dim.dim_value > 0 else dim.dim_param or None for dim in kind.shape.dim
    ]
    if given is not None and len(given) != len(declared):  # the file gives no rank
        declared = [None] * len(given)
    in_use = [size if isinstance(size, int) else 1 for size in given or declared]
    return FileInput(
        value.name, helper.tensor_dtype_to_np_dtype(kind.elem_type).name, declared, in_use
    )
