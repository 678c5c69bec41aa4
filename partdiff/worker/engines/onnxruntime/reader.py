"""Reads an ONNX graph as partdiff's own, with one node for each of its nodes."""

from __future__ import annotations

import math
from typing import Any, Dict, List, Mapping, Optional

import onnx
from onnx import helper

from partdiff.snapshot import INPUT, Graph, Node, Operand, Tensor, ops, work
from partdiff.worker.engines.onnxruntime.files import SavedModel, constants_of
from partdiff.worker.engines.onnxruntime.tensor_types import NHWC, in_order
from partdiff.worker.frontends.names import as_text
from partdiff.worker.frontends.onnx.onnx_graphs import nodes_within, reads, shape_of
from partdiff.worker.pipeline.fingerprint import fingerprint

_CONTROL_FLOW = {"If": "if", "Loop": "loop", "Scan": "loop"}
_WEIGHTS_FOURTH = ("QLinearConv", "QLinearMatMul", "QGemm")
"""Between their data and their weights stand a scale and a zero point."""


class Reading:
    """The graph, and the ONNX node that each of its nodes stands for."""

    def __init__(self, model: SavedModel, types: Mapping[str, onnx.TypeProto]) -> None:
        self.model, self.types = model, types
        self.graph = Graph()
        self.protos: Dict[int, onnx.NodeProto] = {}
        self.tensors: Dict[str, Operand] = {}
        source = model.proto.graph
        self.constants = constants_of(source)
        # From IR version 4 on, a caller may replace a weight that is also listed as an input.
        listed = {value.name for value in source.input}
        self._replaceable = listed & set(self.constants) if model.proto.ir_version >= 4 else set()
        self._inputs = {value.name for value in model.inputs}
        for proto in in_order(source):
            if proto.op_type != "Constant":
                self._add(proto)
        self.graph.outputs = [self.operand(value.name) for value in source.output]

    def operand(self, name: str) -> Operand:
        if name not in self.tensors:
            self.tensors[name] = self._input(name) if name in self._inputs else self._constant(name)
        return self.tensors[name]

    def add_fingerprints(self) -> None:
        for layer in filter(ops.is_layer, self.graph.nodes):
            names = operand_names(self.protos[layer.id])
            weight = self._weight(names[1]) if names[1:] else None
            if weight is not None and weight.shape == layer.inputs[1].type.shape:
                layer.fingerprint = fingerprint(layer, weight)

    def _weight(self, name: str) -> Optional[Any]:
        """Quantised weights serve as they are, since a fingerprint does not depend on scales."""
        producer = self.operand(name).node
        if producer is None:
            return self.model.weight(name)
        if self.graph.nodes[producer].op in (
            "DequantizeLinear",
            "QuantizeLinear",
            "Identity",
            "Cast",
        ):
            return self._weight(self.protos[producer].input[0])
        return None

    def _add(self, proto: onnx.NodeProto) -> None:
        inputs = list(map(self.operand, operand_names(proto)))
        outputs = [self._tensor(name) for name in proto.output if name]
        node = Node(len(self.graph.nodes), proto.op_type, inputs, outputs, _attributes(proto))
        node.names, node.source_op = [proto.name] if proto.name else [], proto.op_type
        if proto.domain == NHWC:
            rank = len(node.type.shape)
            node.attrs["data_layout"] = "N" + "DHW"[max(5 - rank, 0) :] + "C"
        if proto.op_type in _CONTROL_FLOW:
            inside = [each.op_type for each in nodes_within(proto)[1:]]
            node.op = "control_flow"
            node.attrs = {"kind": _CONTROL_FLOW[proto.op_type], **work.contents(inside)}
        self.graph.nodes.append(node)
        self.protos[node.id] = proto
        for index, name in enumerate(filter(None, proto.output)):
            self.tensors[name] = Operand(outputs[index], node.id, index)

    def _input(self, name: str) -> Operand:
        node = Node(len(self.graph.nodes), INPUT, outputs=[self._tensor(name)], names=[name])
        self.graph.nodes.append(node)
        return Operand(node.type, node.id)

    def _constant(self, name: str) -> Operand:
        stored = self.constants.get(name)
        if stored is None:
            return Operand(self._tensor(name))
        kind = Tensor(tuple(stored.dims), dtype_of(stored.data_type))
        value = None
        if kind.elements == 1 and kind.dtype != "object" and not stored.external_data:
            value = float(onnx.numpy_helper.to_array(stored).real.item())
        finite = value if value is not None and math.isfinite(value) else None
        return Operand(kind, value=finite, unbound=name in self._replaceable)

    def _tensor(self, name: str) -> Tensor:
        """A tensor of unknown rank is given one open axis."""
        kind = self.types.get(name)
        if kind is None or not kind.tensor_type.elem_type:
            return Tensor()
        shape = shape_of(kind)
        return Tensor(
            tuple([None] if shape is None else shape), dtype_of(kind.tensor_type.elem_type)
        )


def dtype_of(element: int) -> str:
    if element not in helper.get_all_tensor_dtypes():
        return ""
    return str(helper.tensor_dtype_to_np_dtype(element))


def operand_names(proto: onnx.NodeProto) -> List[str]:
    """What a node reads, with a layer's weights second."""
    names = list(proto.input)
    if proto.op_type in _WEIGHTS_FOURTH and len(names) > 3:
        names.insert(1, names.pop(3))
    return [*filter(None, names), *(n for n in dict.fromkeys(reads(proto)) if n not in names)]


def _attributes(proto: onnx.NodeProto) -> Dict[str, Any]:
    """Numbers and text. Analysis knows a matrix product's transposes by TVM's names."""
    attributes: Dict[str, Any] = {}
    for each in proto.attribute:
        if each.type in (each.INT, each.INTS, each.STRING):
            value = helper.get_attribute_value(each)
            attributes[each.name] = as_text(value) if isinstance(value, bytes) else value
        elif each.type == each.FLOAT:
            attributes[each.name] = round(each.f, 7) if math.isfinite(each.f) else str(each.f)
    for ours, theirs in (("transpose_a", "transA"), ("transpose_b", "transB")):
        if attributes.pop(theirs, 0):
            attributes[ours] = True
    return attributes
