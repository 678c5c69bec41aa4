"""What operators mean, whichever engine or importer spelled them."""

from __future__ import annotations

import functools
import re
from typing import Optional

from partdiff.snapshot.graph import Node

_NAMESPACE = re.compile(r"^(?:(?:relax|dyn|nn|qnn|image|annotation|vision|contrib)\.)+")

_FAMILIES = {
    "conv": "conv1d conv2d conv3d",
    "deconv": "conv1d_transpose conv2d_transpose conv3d_transpose",
    "matmul": "dense matmul batch_matmul linear",
    "transpose": "transpose layout_transform permute_dims",
    "reshape": "reshape reshape_like squeeze expand_dims batch_flatten flatten reverse_reshape",
    "identity": "copy stop_fusion dropout cast_hint",
    "add": "add bias_add",
    "multiply": "multiply mul",
    "average": "mean avg_pool1d avg_pool2d avg_pool3d global_avg_pool2d adaptive_avg_pool1d "
    "adaptive_avg_pool2d adaptive_avg_pool3d",
    "max_pool": "max max_pool1d max_pool2d max_pool3d global_max_pool2d adaptive_max_pool2d",
    "clip": "clip relu6",
    "leaky_relu": "leaky_relu leakyrelu",
    "concatenate": "concatenate concat",
    "resize": "resize1d resize2d resize3d upsampling upsampling3d",
    "pad": "pad mirror_pad",
    "cast": "cast astype",
    "quantize": "quantize dequantize requantize",
}
# An engine that places a file's own nodes keeps ONNX's names. Each means what TVM's operator does.
_IN_ONNX = {
    "conv2d": "Conv ConvInteger QLinearConv FusedConv",
    "conv2d_transpose": "ConvTranspose",
    "matmul": "MatMul Gemm MatMulInteger QLinearMatMul QGemm FusedGemm FusedMatMul "
    "DynamicQuantizeMatMul MatMulIntegerToFloat",
    "transpose": "Transpose",
    "reshape": "Reshape Squeeze Unsqueeze Flatten",
    "copy": "Identity Dropout",
    "add": "Add QLinearAdd",
    "subtract": "Sub",
    "multiply": "Mul QLinearMul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "mean": "ReduceMean",
    "avg_pool2d": "AveragePool QLinearAveragePool",
    "global_avg_pool2d": "GlobalAveragePool QLinearGlobalAveragePool",
    "max_pool2d": "MaxPool",
    "batch_norm": "BatchNormalization",
    "layer_norm": "LayerNormalization",
    "relu": "Relu",
    "clip": "Clip",
    "leaky_relu": "LeakyRelu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "softmax": "Softmax",
    "concatenate": "Concat QLinearConcat",
    "split": "Split",
    "strided_slice": "Slice",
    "resize2d": "Resize Upsample",
    "pad": "Pad",
    "cast": "Cast",
    "einsum": "Einsum",
    "quantize": "QuantizeLinear DynamicQuantizeLinear",
    "dequantize": "DequantizeLinear",
}
_FROM_ONNX = {name: op for op, names in _IN_ONNX.items() for name in names.split()}
LAYER_FAMILIES = ("conv", "deconv", "matmul")
_FAMILY_OF = {op: family for family, ops in _FAMILIES.items() for op in ops.split()}


@functools.lru_cache(maxsize=None)
def bare(op: str) -> str:
    """The name without its namespaces: "conv2d" for `nn.conv2d`, `relax.nn.conv2d` and `Conv`."""
    return _FROM_ONNX.get(op) or _NAMESPACE.sub("", op)


def without_engine(op: str) -> str:
    """The name without an engine's prefix: "nn.conv2d" for `relax.nn.conv2d`."""
    return op[len("relax.") :] if op.startswith("relax.") else op


def meaning(node: Node) -> str:
    """The bare operator. An importer's opaque kernel names its own in the attribute `computes`."""
    return bare(str(node.attrs.get("computes") or node.op))


@functools.lru_cache(maxsize=None)
def family_of(op: str) -> str:
    """One word for all the operators that can spell the same computation."""
    return _FAMILY_OF.get(bare(op), bare(op))


def family(node: Node) -> str:
    return family_of(str(node.attrs.get("computes") or node.op))


def is_layer(node: Node) -> bool:
    return family(node) in LAYER_FAMILIES


def only_moves_data(node: Node) -> bool:
    return family(node) in ("transpose", "reshape", "identity")


def is_quantized(node: Node) -> bool:
    return node.op.startswith(("qnn.", "QLinear", "QGemm")) or family(node) == "quantize"


def kernel_output_axis(node: Node) -> Optional[int]:
    """The axis of a layer's weight along which a folded batch norm scales it."""
    if len(node.inputs) < 2 or len(node.inputs[1].type.shape) < 2:
        return None
    rank = len(node.inputs[1].type.shape)
    if family(node) == "matmul":
        transposed = node.attrs.get("transpose_b", meaning(node) != "matmul")
        return rank - 2 if transposed else rank - 1
    layout = str(node.attrs.get("kernel_layout") or "")
    if len(layout) == rank and "O" in layout:
        return layout.index("O")
    return 1 if family(node) == "deconv" else 0


def channel_axis(node: Node, rank: int) -> int:
    """The channel axis of a layer's data."""
    if family(node) == "matmul":
        return rank - 1
    layout = re.sub(r"\d", "", node.layout)
    return layout.index("C") if len(layout) == rank and "C" in layout else min(1, rank - 1)


def macs(node: Node) -> int:
    """Multiply-accumulates of one layer; 0 for other operators and for unknown shapes."""
    if not is_layer(node) or len(node.inputs) < 2:
        return 0
    data, weight = node.inputs[0].type, node.inputs[1].type
    if family(node) == "matmul":
        axis = -2 if node.attrs.get("transpose_a") and len(data.shape) > 1 else -1
        return node.type.elements * (data.shape[axis] or 1) if data.shape else 0
    # Each weight is used once at each position: of the output, or of a deconvolution's input.
    sweep = data if family(node) == "deconv" else node.type
    if not sweep.shape or not weight.shape:
        return 0
    channels = sweep.shape[channel_axis(node, len(sweep.shape))] or 1
    block = re.search(r"(\d+)c", node.layout)
    return sweep.elements // (channels * int(block[1]) if block else channels) * weight.elements
