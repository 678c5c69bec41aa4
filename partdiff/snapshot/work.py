"""Which operators do heavy work, and how many multiply-accumulates (MACs) that is.

Layers (see `ops.is_layer`) are what alignment pairs first. Heavy work is a wider class: it also
has Einsum, attention, unusual convolutions, control flow that holds any of these, and nodes whose
content is hidden. The figures and the gate must see all of it.
"""

from __future__ import annotations

import functools
import math
import re
from typing import Dict, Iterable, List, Optional

from partdiff.snapshot import ops
from partdiff.snapshot.graph import EXTERNAL, Node

HEAVY_ON_HOST, HEAVY_OFFLOADED = "heavy_on_host", "heavy_offloaded"
"""Attributes of a branch or a loop, which list the heavy operators inside it.

Without the first, what it holds was not recorded.
"""

_HEAVY_NAME = re.compile(
    "conv(?!ert)|dense|matmul|gemm|fully_?connected|einsum|tensordot|correlation"
    "|attention|attn|transformer|lstm|gru|rnn|dft|fft|stft",
    re.IGNORECASE,
)
# These only rearrange a tensor, although a heavy word is part of their names.
_ONLY_SOUNDS_HEAVY = re.compile("to_?dense|dense_?to|weight_transform$", re.IGNORECASE)

# An operator that TVM cannot import is taken to be light only if its whole name is made of these.
_LIGHT = """
    abs add all and any arg argmax argmin as average avg batch bias bit bitwise box bucketize cast
    ceil celu center class clip col combined compress concat constant cos crop cum cumsum decode
    depth dequantize detection div dropout dynamic elements elu encode equal erf exp expand eye
    fake fast fill find flatten floor from gather gelu global greater grid group hard hash identity
    im image instance is jpeg layer leaky less like linear lite log logical lookup lower lp max
    maximum mean min minimum mirror mish mod mul nan nd neg nms non norm normal normalization
    normalizer not number of one hot op or pad png pool pooling post pow process prod quant quantize
    quick random range reduce regex relu replace reshape resize reverse rms roi align round sample
    scatter segment select selu sequence shape shift shrink sigmoid sign simplified sin size skip
    slice softmax softplus sort space split sqrt square squeeze strided string sub sum suppression
    swish table tanh tensor tf tile to top topk transpose trilu uniform unique unpool unsqueeze
    upsample where with xor zero bilinear nearest neighbor
"""
_LIGHT_WORDS = frozenset(_LIGHT.split())
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+")


def is_heavy(node: Node) -> bool:
    """Whether a node does, or may do, work of the order of a layer's."""
    if ops.is_layer(node):
        return True
    if is_control_flow(node):
        inside = heavy_inside(node)
        return inside is None or bool(inside or node.attrs.get(HEAVY_OFFLOADED))
    if _is_stand_in(node):
        return not _is_known_to_be_light(_replaced_operator(node))
    if node.op in (EXTERNAL, "relax.call_extern"):
        return True
    if ops.meaning(node) == "einsum":
        # Without a sum over a shared index, it only transposes or multiplies elements.
        return len(node.inputs) > 1 and _summed_indices(node) != ""
    return has_heavy_name(str(node.attrs.get("kernel") or ops.meaning(node)))


def is_heavy_on_host(node: Node) -> bool:
    """A branch or a loop is on the host, but the layers in it may have regions of their own."""
    return node.region is None and is_heavy(node) and heavy_inside(node) != []


def macs(node: Node) -> Optional[int]:
    """The MACs of a heavy operator, or None where they cannot be counted."""
    if ops.is_layer(node):
        return ops.macs(node) or None
    if not all(operand.type.dtype for operand in node.inputs) or not node.type.dtype:
        return None
    meaning = ops.meaning(node)
    if meaning == "einsum":
        return _einsum_macs(node)
    if meaning in ("attention", "attention_bias"):
        return _attention_macs(node)
    if meaning == "deformable_conv2d" and len(node.inputs) == 3 and node.type.shape:
        channels = node.type.shape[ops.channel_axis(node, len(node.type.shape))] or 1
        return node.type.elements // channels * node.inputs[2].type.elements
    return None


def label(node: Node) -> str:
    """What a report calls a heavy operator: "einsum", "loop", or the file's own operator."""
    if is_control_flow(node):
        return "branch" if node.attrs["kind"] == "if" else "loop"
    if _is_stand_in(node):
        return _replaced_operator(node) or "stand-in"
    return str(node.attrs.get("computes") or node.op)


@functools.lru_cache(maxsize=None)
def has_heavy_name(operator: str) -> bool:
    """For an operator of TVM, ONNX, TensorFlow or TFLite."""
    is_lowered_layer = operator.endswith("without_weight_transform")
    if _ONLY_SOUNDS_HEAVY.search(operator) and not is_lowered_layer:
        return False
    return _HEAVY_NAME.search(operator) is not None


def is_control_flow(node: Node) -> bool:
    return node.op == "control_flow" and node.attrs.get("kind") in ("if", "loop")


def heavy_inside(node: Node) -> Optional[List[str]]:
    """The heavy operators that a branch or a loop runs on the host. None if that is not known."""
    inside = node.attrs.get(HEAVY_ON_HOST)
    return inside if isinstance(inside, list) else None


def contents(on_host: Iterable[str], offloaded: Iterable[str] = ()) -> Dict[str, List[str]]:
    """The attributes of a branch or a loop that has these operators inside it."""
    attributes = {HEAVY_ON_HOST: sorted(filter(has_heavy_name, on_host))}
    heavy_offloaded = sorted(filter(has_heavy_name, offloaded))
    if heavy_offloaded:
        attributes[HEAVY_OFFLOADED] = heavy_offloaded
    return attributes


def _is_stand_in(node: Node) -> bool:
    """Relay shows a stand-in as control flow of another kind, and Relax as a kernel."""
    return node.op == "control_flow" or node.attrs.get("computes") == "stand_in"


def _replaced_operator(stand_in: Node) -> str:
    return str(stand_in.attrs.get("kind") or stand_in.source_op)


def _is_known_to_be_light(operator: str) -> bool:
    words = {word.lower() for word in _WORD.findall(operator.rpartition(".")[2])}
    # Alone, "Linear" is a dense layer. In "QuantizeLinear" it is not.
    return bool(words - {"linear", "layer", "op"}) and words <= _LIGHT_WORDS


def _summed_indices(einsum: Node) -> Optional[str]:
    """None if the node does not give its equation, as one of Relax's kernels does not."""
    equation = einsum.attrs.get("equation") or einsum.attrs.get("subscripts")
    if not isinstance(equation, str):
        return None
    operands, arrow, result = equation.partition("->")
    indices = dict.fromkeys(filter(str.isalpha, operands))
    if arrow:
        return "".join(index for index in indices if index not in result)
    return "".join(index for index in indices if operands.count(index) > 1)


def _einsum_macs(einsum: Node) -> Optional[int]:
    """One for each element of the result and each value of the summed indices."""
    summed = _summed_indices(einsum)
    if summed is None:
        return None
    equation = str(einsum.attrs.get("equation") or einsum.attrs["subscripts"])
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    sizes: Dict[str, int] = {}
    for term, operand in zip(terms, einsum.inputs):
        leading, _, trailing = term.partition("...")
        shape = operand.type.shape
        for index, size in [*zip(leading, shape), *zip(trailing[::-1], shape[::-1])]:
            sizes[index] = max(sizes.get(index, 1), size or 1)
    return einsum.type.elements * math.prod(sizes.get(index, 1) for index in summed)


def _attention_macs(attention: Node) -> Optional[int]:
    """Queries times keys, and then scores times values. Each is [batch, length, heads, width]."""
    if len(attention.inputs) < 3 or len(attention.inputs[1].type.shape) != 4:
        return None
    query, key = attention.inputs[0].type, attention.inputs[1].type
    return (query.elements + attention.type.elements) * (key.shape[1] or 1)
