"""Writes ONNX graphs in few words."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Operand = Any
"""A tensor's name, or a constant. Python's ints become int64 and its floats float32."""


class Builder:
    def __init__(self, style: str) -> None:
        self.style = style
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def op(self, op_type: str, *operands: Operand, outputs: int = 1, **attrs: Any) -> Any:
        """Add a node, and return its output's name, or a list of names if it has several."""
        name = self.style.format(op=op_type, number=len(self.nodes))
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        results = [f"{name}_output_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, results, name, **attrs))
        return results[0] if outputs == 1 else results

    def _constant(self, value: Operand) -> str:
        array = np.asarray(value)
        array = array.astype("float32") if array.dtype.kind == "f" else array
        name = self.style.format(op="weight", number=len(self.weights))
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def model(self, shape: list[int]) -> onnx.ModelProto:
        """From the tensor "input" to the last node's result."""
        self.nodes[-1].output[0] = "output"
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, None)],
            self.weights,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)


def shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    values = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    return {each.name: [d.dim_value for d in each.type.tensor_type.shape.dim] for each in values}


def weights(model: onnx.ModelProto) -> dict[str, Any]:
    return {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
