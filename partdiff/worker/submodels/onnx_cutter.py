"""Cuts an ONNX file without importing it, so that it works when the import fails."""

from __future__ import annotations

import base64
from typing import Any, Dict, List, Set

import numpy as np
import onnx
from onnx import helper

from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.submodels import Submodel, SubmodelFile
from partdiff.worker.frontends.onnx.onnx_file import read_onnx
from partdiff.worker.frontends.onnx.onnx_graphs import reads, shape_of
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside
from partdiff.worker.submodels.onnx_anonymous import anonymous


class OnnxCutter:
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._model = read_onnx(request, Aside(journal)).model
        self._symbolic = request.symbolic_batch
        self._graph = graph = self._model.graph
        self._units = [node for node in graph.node if node.op_type != "Constant"]
        self._types = {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)}

    def names(self) -> List[List[str]]:
        return [[node.name] for node in self._units]

    def cut(self, submodel: Submodel) -> SubmodelFile:
        self._learn_types(submodel)
        whole = self._model
        nodes = self._with_what_they_need({self._units[each].name for each in submodel.nodes})
        if not nodes:
            source = self._graph.input[0].name
            self._types[f"{source}'"] = self._types[source]
            nodes = [helper.make_node("Identity", [source], [f"{source}'"])]
        domains = {"", "ai.onnx", *(node.domain for node in nodes)}
        opsets = [entry for entry in whole.opset_import if entry.domain in domains]
        model = onnx.ModelProto(ir_version=whole.ir_version, opset_import=opsets)
        self._fill(model.graph, nodes)
        model, kept = anonymous(model) if submodel.anonymous else (model, 0)
        content = base64.b64encode(model.SerializeToString()).decode()
        operators = [node.op_type for node in nodes if node.op_type != "Constant"]
        return SubmodelFile("onnx", content, operators, kept)

    def _learn_types(self, submodel: Submodel) -> None:
        for node in self._units:
            results = submodel.types.get(node.name, [])
            for name, result in zip(
                node.output, results if len(results) == len(node.output) else []
            ):
                if result.dtype and not self._has_shape(name):
                    dtype = helper.np_dtype_to_tensor_dtype(np.dtype(result.dtype))
                    self._types[name] = helper.make_tensor_type_proto(dtype, result.shape)

    def _has_shape(self, name: str) -> bool:
        shape = shape_of(self._types.get(name))
        return shape is not None and None not in shape[self._symbolic :]

    def _with_what_they_need(self, chosen: Set[str]) -> List[Any]:
        """As an input, a constant or a size would be unknown, and so would a tensor's shape."""
        fixed = {tensor.name for tensor in self._graph.initializer}
        for node in self._graph.node:
            if node.op_type in ("Shape", "Size") or fixed.issuperset(reads(node)):
                fixed.update(node.output)
        wanted: Set[str] = set()
        nodes = []
        for node in reversed(self._graph.node):
            if node.name in chosen or wanted.intersection(node.output):
                nodes.append(node)
                wanted.update(n for n in reads(node) if n in fixed or not self._has_shape(n))
        return nodes[::-1]

    def _fill(self, graph: Any, nodes: List[Any]) -> None:
        weights = {tensor.name: tensor for tensor in self._graph.initializer}
        read = dict.fromkeys(name for node in nodes for name in reads(node))
        written = [name for node in nodes for name in node.output if name]
        ends = {value.name for value in self._graph.output}
        used = ends.union(*map(reads, self._graph.node))
        outputs: Dict[str, None] = {}
        for node in nodes:
            results = [name for name in node.output if name in used] or node.output[:1]
            outputs.update((name, None) for name in results if name in ends or name not in read)
        inner = [name for name in written if name in self._types and name not in outputs]
        inputs = [name for name in read if name not in weights and name not in written]
        graph.name = "submodel"
        graph.node.extend(nodes)
        graph.initializer.extend(weights[name] for name in read if name in weights)
        for values, names in zip(
            (graph.input, graph.value_info, graph.output), (inputs, inner, list(outputs))
        ):
            values.extend(onnx.ValueInfoProto(name=n, type=self._types.get(n)) for n in names)
