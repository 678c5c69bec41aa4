"""Which numbers an ONNX file computes with.

An ONNX tensor has no scale of its own. The operators that write and read it are given one.
"""

from __future__ import annotations

import re
from typing import Callable, Dict, Iterator, Optional, Tuple

import onnx

from partdiff.worker.frontends.onnx import onnx_graphs
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.runtimes.messages import Precision, QuantisationParameters

_QUANTISED = re.compile(r"[Qq]uantize|^Q[A-Z]|Integer|NBits|Bnb4")
_INTEGERS = ("int8", "uint8", "int16", "uint16")
_SCALE_OF_RESULT = {"QuantizeLinear": 1, "QLinearConv": 6, "QGemm": 7, "QLinearConcat": 0}
"""Its position among the operands. Any other QLinear operator has it last but one."""
_KEEPING_THE_SCALE = (
    *("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Gather", "Slice"),
    *("Split", "Pad", "Resize", "Expand", "Tile", "DepthToSpace", "SpaceToDepth"),
    *("MaxPool", "Relu", "Clip"),
)


def precision(model: onnx.ModelProto) -> Precision:
    graphs = list(onnx_graphs.graphs(model.graph))
    nodes = [node for part in (*graphs, *model.functions) for node in part.node]
    if any(_QUANTISED.search(node.op_type) for node in nodes):
        return "quantised"
    types = {tensor.data_type for graph in graphs for tensor in graph.initializer}
    types.update(value.type.tensor_type.elem_type for value in model.graph.input)
    for node in nodes:
        types.update(a.i if a.name == "to" else a.t.data_type for a in node.attribute)
    return "float16" if onnx.TensorProto.FLOAT16 in types else "float"


def quantisation(
    graph: onnx.GraphProto, scalar: Callable[[str], Optional[Array]]
) -> Dict[str, QuantisationParameters]:
    """`scalar` gives the value of a constant with one element. A reader's scale counts first."""
    found: Dict[str, QuantisationParameters] = {}
    for node in graph.node:
        for tensor, at in _scaled_tensors(node):
            scale_name, zero_name = [*node.input[at : at + 2], "", ""][:2]
            scale, zero = scalar(scale_name), scalar(zero_name)
            if scale is None or scale.dtype.kind != "f" or not scale.item() > 0:
                continue
            if zero is not None and zero.dtype.name in _INTEGERS:
                found[tensor] = QuantisationParameters(scale.item(), zero.item(), zero.dtype.name)
            elif not zero_name and node.op_type == "QuantizeLinear":
                found[tensor] = QuantisationParameters(scale.item(), 0, _default_type(node))
    found = {tensor: each for tensor, each in found.items() if each.dtype in _INTEGERS}
    keeping = [node for node in graph.node if node.op_type in _KEEPING_THE_SCALE]
    for node in keeping:
        for tensor in node.output if node.op_type == "Split" else node.output[:1]:
            if node.input[0] in found:
                found.setdefault(tensor, found[node.input[0]])
    for node in reversed(keeping):
        if node.output[0] in found:
            found.setdefault(node.input[0], found[node.output[0]])
    return found


def _scaled_tensors(node: onnx.NodeProto) -> Iterator[Tuple[str, int]]:
    """Each tensor that may have a scale among the node's operands, with the scale's position."""
    op = node.op_type
    if op.startswith("QLinear") or op in _SCALE_OF_RESULT:
        yield node.output[0], _SCALE_OF_RESULT.get(op, len(node.input) - 2)
    if op.startswith("QLinear") or op in ("QGemm", "DequantizeLinear"):
        yield from ((tensor, at + 1) for at, tensor in enumerate(node.input))


def _default_type(quantize: onnx.NodeProto) -> str:
    """Of a QuantizeLinear without a zero point."""
    code = next((a.i for a in quantize.attribute if a.name == "output_dtype"), 0)
    return onnx.TensorProto.DataType.Name(code or onnx.TensorProto.UINT8).lower()
