"""Says which quantisation scheme a backend takes, where the scheme is the obstacle."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Set

from partdiff.snapshot import Graph, ops

INTEGER_LAYERS = ("qnn.conv2d", "qnn.dense")
_OTHER_OPERATORS = ("qnn.quantize", "qnn.dequantize", "relax.quantize", "relax.dequantize")
_NARROW = ("int8", "uint8", "int16", "uint16")
_TO_INTEGERS = (
    "quantise to integer operators (onnxruntime: quant_format=QuantFormat.QOperator; TFLite "
    "converter: target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8])"
)


def quantised_nodes(graph: Graph) -> Set[int]:
    """The quantised operators, and the plain ones that work on their integers."""
    found = {node.id for node in graph.nodes if ops.is_quantized(node)}
    for node in graph.nodes if found else ():
        for operand in node.inputs:
            dtype = operand.type.dtype
            if dtype in _NARROW or (dtype == "int32" and operand.node in found):
                found.add(node.id)
    return found


def name_the_scheme(graph: Graph, has_rule: Callable[[str], bool]) -> None:
    """For a backend whose every rule is known. Rewords what it refuses for being quantised."""
    layers = [node for node in graph.nodes if ops.is_layer(node)]
    if not any(map(has_rule, INTEGER_LAYERS)):
        present = {node.op for node in graph.nodes if ops.is_quantized(node)}
        if any(map(has_rule, {*present, *_OTHER_OPERATORS})):
            return
        reason = "the backend has no rule for quantised operators"
        cure = "export the float model, without quantisation"
    elif layers and not any(map(ops.is_quantized, layers)):
        reason = "the backend takes integer layers, not quantise and dequantise (QDQ) around floats"
        cure = _TO_INTEGERS
    else:
        return
    for node in (graph.nodes[number] for number in quantised_nodes(graph)):
        if any(said.outcome == "no-rule" or said.concept == "dtype" for said in node.attempts[:1]):
            node.further = []
            node.attempts = [
                replace(node.attempts[0], reason=reason, help=cure, concept="quantised")
            ]
