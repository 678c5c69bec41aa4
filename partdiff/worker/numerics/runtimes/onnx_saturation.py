"""Keeps onnxruntime's integer products exact on every processor.

On x86 without VNNI, it sums pairs of uint8 times int8 in 16 bits, and saturates. With unsigned
weights it does not. Moving the weights and their zero point up by 128 changes no result.
"""

from __future__ import annotations

from typing import Dict

import numpy as np
import onnx
from onnx import helper, numpy_helper

_INT8, _UINT8 = onnx.TensorProto.INT8, onnx.TensorProto.UINT8
# The position of the data's zero point, if the data is quantised already, and then those of each
# weight and its zero point.
_PRODUCTS = {
    **dict.fromkeys(("MatMulInteger", "ConvInteger"), (2, [(1, 3)])),
    **dict.fromkeys(("QLinearMatMul", "QLinearConv", "QGemm"), (2, [(3, 5)])),
    "MatMulIntegerToFloat": (4, [(1, 5)]),
    "DynamicQuantizeMatMul": (None, [(1, 3)]),
    "DynamicQuantizeLSTM": (None, [(1, 9), (2, 11)]),
}


def avoid_saturation(graph: onnx.GraphProto) -> None:
    """In place. The new nodes go at the end, as onnxruntime sorts them."""
    elements: Dict[str, int] = {v.name: v.type.tensor_type.elem_type for v in graph.input}
    elements.update((tensor.name, tensor.data_type) for tensor in graph.initializer)
    for node in graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            elements[node.output[0]] = _UINT8
    for node in [each for each in graph.node if each.op_type in _PRODUCTS]:
        data_zero, weights = _PRODUCTS[node.op_type]
        data = [] if data_zero is None else [node.input[0], *node.input[data_zero:][:1]]
        if data and _UINT8 not in map(elements.get, data):
            continue
        for weight, zero in (
            each for each in weights if elements.get(node.input[each[0]]) == _INT8
        ):
            node.input.extend([""] * (zero + 1 - len(node.input)))
            for position in (weight, zero):
                name = f"{node.name}, unsigned input {position}"
                _add_unsigned(graph, node.input[position], name)
                node.input[position] = name


def _add_unsigned(graph: onnx.GraphProto, signed: str, name: str) -> None:
    """A zero point that is left out is 0."""
    if not signed:
        graph.initializer.append(numpy_helper.from_array(np.array(128, np.uint8), name))
        return
    shift, wide, moved = (f"{name}, {part}" for part in ("shift", "wide", "moved"))
    graph.initializer.append(numpy_helper.from_array(np.array(128, np.int32), shift))
    graph.node.append(helper.make_node("Cast", [signed], [wide], to=onnx.TensorProto.INT32))
    graph.node.append(helper.make_node("Add", [wide, shift], [moved]))
    graph.node.append(helper.make_node("Cast", [moved], [name], to=_UINT8))
