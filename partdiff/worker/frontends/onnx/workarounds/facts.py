"""What is known of each tensor before the model runs: its type, and the value of a constant."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Dict, List, Optional, Set

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper

from partdiff.worker.frontends.onnx.onnx_graphs import SMALL, STANDARD, shape_of
from partdiff.worker.frontends.onnx.onnx_nodes import name_of, subgraphs, tensors_read
from partdiff.worker.frontends.source import Shape, agree

RANDOM = (
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
)
BLOCKED = "com.microsoft.nchwc"
"""onnxruntime's operators for one processor. Their tensors' shapes are still given as NCHW."""
_SIZED_BY_FLOATS = ("Resize", "Upsample", "Range", "OneHot")
# onnxruntime's operators that TVM converts: a standard one with that result, and its operands.
_ALIKE = {
    **dict.fromkeys(("Gelu", "FastGelu", "BiasGelu", "Attention"), ("Identity", slice(1))),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu"), ("Identity", slice(1))),
    **dict.fromkeys(("QLinearSoftmax", "SkipLayerNormalization"), ("Identity", slice(1))),
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), ("Add", slice(0, 4, 3))),
    **{op: (op, slice(None)) for op in ("QuantizeLinear", "DequantizeLinear", "QLinearConv")},
    **{f"QLinear{op}": (op, slice(1)) for op in ("AveragePool", "GlobalAveragePool")},
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QGemm": ("Gemm", slice(0, 4, 3)),
    "EmbedLayerNormalization": ("Gather", slice(2, None, -2)),
}


class TensorFacts:
    """Learns node by node, so that a node which was rewritten tells of those after it.

    The facts are kept by name, and apart from the graph, which declares only what its file did.
    """

    def __init__(self, model: ir.Model) -> None:
        self.types: Dict[str, onnx.TypeProto] = {}
        self.resized: Set[str] = set()
        """The tensors whose shape in the file was wrong, as a rewrite has shown."""
        self._graph = model.graph
        self._opsets = [helper.make_opsetid(*entry) for entry in model.opset_imports.items()]
        self._stored: Dict[str, ir.TensorProtocol] = {}
        self._computed: Dict[str, Any] = {}
        self._makers: Dict[str, onnx.NodeProto] = {}
        """For each small tensor whose value could be worked out, but has not been asked for."""
        self._inputs: Set[str] = set()

    def enter(self, graph: ir.Graph) -> None:
        self.types.update((name_of(value), _declared(value)) for value in graph.inputs)
        self._inputs.update(map(name_of, graph.inputs))
        for name, weight in graph.initializers.items():
            if weight.const_value is not None:
                self._store(name, weight.const_value)

    def is_stored(self, name: str) -> bool:
        return name in self._stored

    def is_output(self, tensor: ir.Value) -> bool:
        """Of the whole model, and not just of a branch."""
        return tensor in self._graph.outputs

    def is_input(self, name: str) -> bool:
        return name in self._inputs and name not in self._stored

    def shape(self, name: str) -> Optional[Shape]:
        if name in self._stored:
            return list(self._stored[name].shape.numpy())
        return shape_of(self.types.get(name))

    def element(self, name: str) -> int:
        """ONNX's number for the element type; 0 if it is unknown."""
        return self.types[name].tensor_type.elem_type if name in self.types else 0

    def is_integer(self, name: str) -> bool:
        return "INT" in onnx.TensorProto.DataType.Name(self.element(name))

    def is_unsigned(self, name: str) -> bool:
        return onnx.TensorProto.DataType.Name(self.element(name)).startswith(("UINT", "BOOL"))

    def value(self, name: str) -> Any:
        """A stored tensor, or a small one that follows from constants and sizes. Else None."""
        if name in self._stored:
            return self._stored[name].numpy()
        if name in self._makers:
            self._compute(self._makers.pop(name))
        return self._computed.get(name)

    def learn(self, node: ir.Node, rewritten: bool = False) -> None:
        """Work out the node's results. Those of a `rewritten` one overrule the file's shapes."""
        names = [result.name for result in node.outputs if result.name]
        for name in names:  # two branches may use one name
            self.types.pop(name, None)
            for table in (self._stored, self._computed, self._makers):
                table.pop(name, None)
        first = next(iter(node.attributes.values()), None)
        if node.op_type == "Constant" and first and first.type == ir.AttributeType.TENSOR:
            self._store(name_of(node.outputs[0]), first.as_tensor())
            return
        proto = ir.serde.serialize_node(node)
        if node.domain == BLOCKED:
            inferred = self._blocked(proto)
        else:
            inferred = self._infer(_typed_alike(proto), list(map(name_of, tensors_read(node))))
        trusted = rewritten or not self.resized.isdisjoint(proto.input)
        for result in node.outputs:
            if result.name:
                self._settle(result, inferred.get(result.name), trusted)
        if not subgraphs(node) and self._is_computable(proto):
            self._makers.update(dict.fromkeys(names, proto))

    def assume(self, node: ir.Node) -> bool:
        """Give results of no known rank the first input's shape. Say whether there were any."""
        names = filter(None, map(name_of, node.outputs))
        unknown = [name for name in names if self.shape(name) is None]
        like = name_of(next(iter(tensors_read(node)), None))
        for name in unknown:
            element = self.element(name) or self.element(like) or onnx.TensorProto.FLOAT
            self.types[name] = helper.make_tensor_type_proto(element, self.shape(like) or [])
        return bool(unknown)

    def _store(self, name: str, tensor: ir.TensorProtocol) -> None:
        self._stored[name] = tensor
        self.types[name] = helper.make_tensor_type_proto(tensor.dtype, tensor.shape.numpy())

    def _settle(self, tensor: ir.Value, inferred: Optional[onnx.TypeProto], trusted: bool) -> None:
        """The file's own type fills the gaps. It is corrected where a rewrite contradicts it."""
        name, declared = name_of(tensor), _declared(tensor)
        found, written = shape_of(inferred), shape_of(declared)
        if inferred is not None and found is not None and written:
            if agree(found, written):
                for dim, size in zip(inferred.tensor_type.shape.dim, written):
                    if size:
                        dim.dim_value = size
            elif trusted:
                tensor.type = ir.serde.deserialize_type_proto_for_type(inferred)
                tensor.shape = ir.serde.deserialize_type_proto_for_shape(inferred)
                self.resized.add(name)
        for kind in (inferred, declared) if found is not None else (declared, inferred):
            if kind is not None and kind.WhichOneof("value"):
                self.types.setdefault(name, kind)

    def _is_small(self, name: str) -> bool:
        shape = self.shape(name)
        return shape is not None and None not in shape and math.prod(n or 0 for n in shape) <= SMALL

    def _is_computable(self, node: onnx.NodeProto) -> bool:
        if node.domain not in STANDARD or node.op_type in RANDOM:
            return False
        if node.op_type in ("Shape", "Size"):
            return self.shape(node.input[0]) is not None
        tables = self._stored, self._computed, self._makers
        constant = all(any(name in table for table in tables) for name in filter(None, node.input))
        return constant and all(map(self._is_small, filter(None, (*node.input, *node.output))))

    def _alone(self, node: onnx.NodeProto) -> onnx.ModelProto:
        model = onnx.ModelProto(ir_version=4, opset_import=self._opsets)
        model.graph.node.append(node)
        return model

    def _infer(self, node: onnx.NodeProto, reads: List[str]) -> Dict[str, onnx.TypeProto]:
        """ONNX's own inference, on a model of this node alone."""
        model = self._alone(node)
        for name in dict.fromkeys(reads):
            sizes = self.element(name) == onnx.TensorProto.INT64 or node.op_type in _SIZED_BY_FLOATS
            value = self.value(name) if sizes and self._is_small(name) else None
            if value is not None:
                model.graph.initializer.append(numpy_helper.from_array(value, name))
            elif name in self.types:
                model.graph.input.add(name=name, type=self.types[name])
        try:
            inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return {}  # the importer will say what is wrong
        return {value.name: value.type for value in inferred}

    def _blocked(self, node: onnx.NodeProto) -> Dict[str, Any]:
        if node.op_type not in ("ReorderInput", "ReorderOutput", "Upsample"):
            return self._infer(_as_standard(node, node.op_type, slice(3)), list(node.input))
        attrs = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        shape = self.shape(node.input[0])
        if shape is None or len(shape) < 3:
            return {}
        if node.op_type == "Upsample":
            shape = [size and size * scale for size, scale in zip(shape, attrs.get("scales", ()))]
        elif node.op_type == "ReorderOutput":
            del shape[1]
            shape.insert(len(shape) if attrs.get("channels_last") else 1, attrs.get("channels"))
        elif attrs.get("channels_last"):
            shape.insert(1, shape.pop())
        return {node.output[0]: helper.make_tensor_type_proto(self.element(node.input[0]), shape)}

    def _compute(self, node: onnx.NodeProto) -> None:
        if node.op_type in ("Shape", "Size"):
            part = {attribute.name: attribute.i for attribute in node.attribute}
            sizes: Any = (self.shape(node.input[0]) or [])[part.get("start") : part.get("end")]
            if None not in sizes:
                result = sizes if node.op_type == "Shape" else math.prod(sizes)
                self._computed[node.output[0]] = np.array(result, "int64")
            return
        given = {name: self.value(name) for name in filter(None, node.input)}
        if any(value is None for value in given.values()):
            return
        from onnx.reference import ReferenceEvaluator  # slow to load, and seldom needed

        names = list(filter(None, node.output))
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # then it stays unknown
            results = ReferenceEvaluator(self._alone(node)).run(names, given)
            for name, result in zip(names, results):
                dtype = helper.tensor_dtype_to_np_dtype(self.element(name))
                self._computed[name] = np.asarray(result, dtype)


def _declared(tensor: ir.Value) -> onnx.TypeProto:
    return ir.serde.serialize_value(tensor).type


def _typed_alike(node: onnx.NodeProto) -> onnx.NodeProto:
    if node.domain != "com.microsoft" or node.op_type not in _ALIKE:
        return node
    return _as_standard(node, *_ALIKE[node.op_type])


def _as_standard(node: onnx.NodeProto, op: str, operands: slice) -> onnx.NodeProto:
    inputs, outputs = node.input[operands], node.output[:1]
    return onnx.NodeProto(op_type=op, input=inputs, output=outputs, attribute=node.attribute)
