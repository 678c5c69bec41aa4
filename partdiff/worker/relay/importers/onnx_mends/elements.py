"""Operators on single elements, and quantisation."""

from __future__ import annotations

import math
from typing import Any, List

import numpy as np
from tvm import relay
from tvm.relay.frontend import onnx as frontend

from partdiff.worker.relay.importers.onnx_mends.call import Call


def gelu(call: Call) -> Any:
    if call.attrs.get("approximate") != b"tanh":
        return call.stock()
    call.mended("the tanh approximation")
    x = call.inputs[0]
    half, one, cubic, slope = (
        relay.const(value, call.dtype()) for value in (0.5, 1, 0.044715, math.sqrt(2 / math.pi))
    )
    return half * x * (one + relay.tanh(slope * (x + cubic * x * x * x)))


def clip(call: Call) -> Any:
    """TVM loses a constant bound unless the other is constant too."""
    result, low, high = (call.inputs[position] for position in range(3))
    if isinstance(low, relay.Constant) == isinstance(high, relay.Constant):
        return call.stock()
    call.mended("a single constant bound")
    if low is None or high is None:
        bounds = (call.values(1) or [-math.inf])[0], (call.values(2) or [math.inf])[0]
        if call.dtype().startswith("float"):
            return relay.clip(result, *bounds)
    result = result if low is None else relay.maximum(result, low)
    return result if high is None else relay.minimum(result, high)


def dropout(call: Call) -> Any:
    if len(call.inputs) == 1 and "seed" not in call.attrs:
        return call.stock()
    call.mended("the ratio given as an input")
    training = call.inputs[2]
    if training is not None and not (
        isinstance(training, relay.Constant) and not call.values(2)[0]
    ):
        call.inexact("as in inference, whatever its training_mode")
    ratio = call.values(1) if isinstance(call.inputs[1], relay.Constant) else []
    return call.stock([call.inputs[0]], ratio=(ratio or [0.5])[0], seed=None)


def batch_normalization(call: Call) -> Any:
    if call.attrs.get("training_mode"):
        call.inexact("as in inference, whatever its training_mode")
    return call.stock()


def cast(call: Call) -> Any:
    if "saturate" in call.attrs or "round_mode" in call.attrs:
        call.mended("attributes that only 8-bit floats heed")
    return call.stock(saturate=None, round_mode=None)


def scatter(call: Call) -> Any:
    if call.attrs.get("reduction") != b"none":
        return call.stock()
    call.mended("reduction 'none'")
    return call.stock(reduction=None)


def quantize(call: Call) -> Any:
    stored = frontend.get_type(call.attrs.get("output_dtype") or 2)  # uint8
    inputs = _quantisation(call, stored)
    if call.dtype() != "float32":
        call.mended("data that is not float32")
        inputs[0] = relay.cast(inputs[0], "float32")
    return call.stock(inputs)


def dequantize(call: Call) -> Any:
    result = call.stock(_quantisation(call, "int32"))
    wanted = frontend.get_type(call.attrs.get("output_dtype") or call.dtype(1))
    if wanted == "float32":
        return result
    call.mended("a result that is not float32")
    return relay.cast(result, wanted)


def _quantisation(call: Call, stored: str) -> List[Any]:
    if call.attrs.get("block_size"):
        raise call.refusal("it quantises in blocks")
    data, scale, zero = (call.inputs[position] for position in range(3))
    if zero is None:
        call.mended("no zero point")
        zero = relay.const(np.zeros(call.shape(1), stored))
    if call.dtype(1) != "float32":
        scale = frontend.fold_constant(relay.cast(scale, "float32"))
    return [data, scale, zero]
