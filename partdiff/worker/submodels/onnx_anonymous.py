"""A copy of an ONNX model that may be published.

It is built afresh from the few fields that carry meaning, so no other text can come along.
"""

from __future__ import annotations

import re
from typing import Any, Dict, List, Tuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partdiff.worker.frontends.onnx.onnx_graphs import STANDARD, graphs, shape_of
from partdiff.worker.frontends.onnx.onnx_weights import dense
from partdiff.worker.submodels.weights import Scrambler

_KEYWORD = re.compile(rb"\w{0,32}")


def anonymous(model: Any) -> Tuple[Any, int]:
    """The copy, and how many of its constants were kept."""
    copier = _Copier(model.graph)
    copy = onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        graph=copier.graph(model.graph),
    )
    return copy, copier.scramble.kept


class _Copier:
    def __init__(self, outermost: Any) -> None:
        self.scramble = Scrambler()
        self._names = {"": ""}
        self._nodes = 0
        self._readers: Dict[str, List[str]] = {}
        for node in (node for graph in graphs(outermost) for node in graph.node):
            for name in node.input:
                self._readers.setdefault(name, []).append(node.op_type)

    def graph(self, graph: Any) -> Any:
        inputs = list(map(self._value, graph.input))
        nodes = list(map(self._node, graph.node))
        weights = [self._tensor(tensor, tensor.name) for tensor in graph.initializer]
        outputs, inner = (list(map(self._value, each)) for each in (graph.output, graph.value_info))
        return helper.make_graph(nodes, "g", inputs, outputs, weights, value_info=inner)

    def _name(self, name: str) -> str:
        return self._names.setdefault(name, f"t{len(self._names)}")

    def _value(self, value: Any) -> Any:
        name, dtype = self._name(value.name), value.type.tensor_type.elem_type
        if not dtype:
            return onnx.ValueInfoProto(name=name)
        return helper.make_tensor_value_info(name, dtype, shape_of(value.type))

    def _tensor(self, tensor: Any, name: str) -> Any:
        array = self.scramble(numpy_helper.to_array(tensor), self._readers.get(name, ()))
        return numpy_helper.from_array(array, self._name(name))

    def _node(self, node: Any) -> Any:
        self._nodes += 1
        inputs, outputs = (list(map(self._name, names)) for names in (node.input, node.output))
        copy = helper.make_node(
            node.op_type, inputs, outputs, f"n{self._nodes}", domain=node.domain
        )
        for each in node.attribute:
            value = self._attribute(node, each)
            copy.attribute.append(helper.make_attribute(each.name, value, attr_type=each.type))
        return copy

    def _attribute(self, node: Any, attribute: Any) -> Any:
        value, kinds = helper.get_attribute_value(attribute), onnx.AttributeProto
        if attribute.type == kinds.GRAPH:
            return self.graph(value)
        if attribute.type == kinds.TENSOR:
            return self._tensor(value, node.output[0])
        if attribute.type == kinds.SPARSE_TENSOR:
            values = self._tensor(dense(value), node.output[0])
            flat = numpy_helper.to_array(values).ravel()
            indices = numpy_helper.from_array(np.arange(flat.size))
            return helper.make_sparse_tensor(numpy_helper.from_array(flat), indices, values.dims)
        if attribute.type == kinds.TENSORS:
            return [self._tensor(each, "") for each in value]
        # These hold data in their attributes: trees, class labels, a compiled blob or a path.
        holds_data = node.domain not in STANDARD or re.match(
            "Constant|TfIdf|StringNorm|Regex", node.op_type
        )
        if holds_data and attribute.type in (kinds.FLOATS, kinds.INTS, kinds.STRINGS):
            readers = self._readers.get(node.output[0], []) * (node.op_type == "Constant")
            return self.scramble(np.array(value), readers).tolist()
        if holds_data and attribute.type == kinds.STRING and not _KEYWORD.fullmatch(value):
            return b""
        return value
