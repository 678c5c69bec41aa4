"""What is known of each tensor before the model runs: its type, and the value of a constant."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Dict, Optional, Set

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partdiff.worker.model_files.onnx_graphs import SMALL, STANDARD, branches, reads, shape_of
from partdiff.worker.model_files.source import Shape, agree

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


class Facts:
    """Learns node by node, so that a node which was rewritten tells of those after it."""

    def __init__(self, model: Any) -> None:
        self.types: Dict[str, Any] = {}
        self.writers: Dict[str, str] = {}
        """The operator that gives each tensor."""
        self.resized: Set[str] = set()
        """The tensors whose shape in the file was wrong, as a rewrite has shown."""
        self._model = model
        self._declared: Dict[str, Any] = {}
        self._stored: Dict[str, Any] = {}
        self._computed: Dict[str, Any] = {}
        self._makers: Dict[str, Any] = {}
        self._inputs: Set[str] = set()

    def enter(self, graph: Any) -> None:
        self._declared.update((v.name, v.type) for v in (*graph.value_info, *graph.output))
        self.types.update((value.name, value.type) for value in graph.input)
        self._inputs.update(value.name for value in graph.input)
        for tensor in graph.initializer:
            self._store(tensor.name, tensor)

    def is_stored(self, name: str) -> bool:
        return name in self._stored

    def is_output(self, name: str) -> bool:
        return any(value.name == name for value in self._model.graph.output)

    def is_input(self, name: str) -> bool:
        return name in self._inputs and name not in self._stored

    def shape(self, name: str) -> Optional[Shape]:
        if name in self._stored:
            return list(self._stored[name].dims)
        return shape_of(self.types.get(name))

    def element(self, name: str) -> int:
        """ONNX's number for the element type; 0 if it is unknown."""
        return self.types[name].tensor_type.elem_type if name in self.types else 0

    def value(self, name: str) -> Any:
        """A stored tensor, or a small one that follows from constants and sizes. Else None."""
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        if name in self._makers:
            self._compute(self._makers.pop(name))
        return self._computed.get(name)

    def learn(self, node: Any, rewritten: bool = False) -> None:
        for name in node.output:  # two branches may use one name
            self.writers[name] = node.op_type
            for table in (self.types, self._stored, self._computed, self._makers):
                table.pop(name, None)
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            self._store(node.output[0], node.attribute[0].t)
            return
        inferred = (
            self._blocked(node) if node.domain == BLOCKED else self._infer(_typed_alike(node))
        )
        trusted = rewritten or not self.resized.isdisjoint(node.input)
        for name in filter(None, node.output):
            self._settle(name, inferred.get(name), trusted)
        if self._is_computable(node):
            self._makers.update(dict.fromkeys(node.output, node))

    def assume(self, node: Any) -> bool:
        """Give results of no known rank the first input's shape. Say whether there were any."""
        unknown = [name for name in filter(None, node.output) if self.shape(name) is None]
        like = next(iter(reads(node)), "")
        for name in unknown:
            element = self.element(name) or self.element(like) or onnx.TensorProto.FLOAT
            self.types[name] = helper.make_tensor_type_proto(element, self.shape(like) or [])
        return bool(unknown)

    def _store(self, name: str, tensor: Any) -> None:
        self._stored[name] = tensor
        self.types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)

    def _settle(self, name: str, inferred: Any, trusted: bool) -> None:
        """The file's own type fills the gaps. It is corrected where a rewrite contradicts it."""
        declared = self._declared.get(name)
        found, written = shape_of(inferred), shape_of(declared)
        if found is not None and written and agree(found, written):
            for dim, size in zip(inferred.tensor_type.shape.dim, written):
                if size:
                    dim.dim_value = size
        elif found is not None and written and trusted:
            declared.CopyFrom(inferred)  # type: ignore[union-attr]
            self.resized.add(name)
        for kind in (inferred, declared) if found is not None else (declared, inferred):
            if kind is not None and kind.WhichOneof("value"):
                self.types.setdefault(name, kind)

    def _is_small(self, name: str) -> bool:
        shape = self.shape(name)
        return shape is not None and None not in shape and math.prod(n or 0 for n in shape) <= SMALL

    def _is_computable(self, node: Any) -> bool:
        if node.domain not in STANDARD or node.op_type in RANDOM or branches(node):
            return False
        if node.op_type in ("Shape", "Size"):
            return self.shape(node.input[0]) is not None
        tables = self._stored, self._computed, self._makers
        constant = all(any(name in table for table in tables) for name in filter(None, node.input))
        return constant and all(map(self._is_small, filter(None, (*node.input, *node.output))))

    def _alone(self, node: Any) -> Any:
        model = onnx.ModelProto(ir_version=4, opset_import=self._model.opset_import)
        model.graph.node.append(node)
        return model

    def _infer(self, node: Any) -> Dict[str, Any]:
        model = self._alone(node)
        for name in dict.fromkeys(reads(node)):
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

    def _blocked(self, node: Any) -> Dict[str, Any]:
        if node.op_type not in ("ReorderInput", "ReorderOutput", "Upsample"):
            return self._infer(_as_standard(node, node.op_type, slice(3)))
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

    def _compute(self, node: Any) -> None:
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


def _typed_alike(node: Any) -> Any:
    if node.domain != "com.microsoft" or node.op_type not in _ALIKE:
        return node
    return _as_standard(node, *_ALIKE[node.op_type])


def _as_standard(node: Any, op: str, operands: slice) -> Any:
    inputs, outputs = node.input[operands], node.output[:1]
    return onnx.NodeProto(op_type=op, input=inputs, output=outputs, attribute=node.attribute)
