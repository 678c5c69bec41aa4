"""Quantised tensors that TVM's importers refuse, or treat as plain integers."""

from __future__ import annotations

from typing import Optional

import numpy as np

from partdiff.snapshot.record import ONLY_IN_A_FIX
from partdiff.worker.frontends.faults import Fault, misreads, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit

_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_REFUSED = (
    *("ADD_N", "ARG_MIN", "ELU", "GATHER_ND", "GELU", "L2_NORMALIZATION", "L2_POOL_2D", "POW"),
    *("LOCAL_RESPONSE_NORMALIZATION", "REVERSE_SEQUENCE", "UNIDIRECTIONAL_SEQUENCE_LSTM"),
)
_MISREAD = ("BATCH_MATMUL", "PRELU", "SQUARE")
_DIVISIONS = ("DIV", "FLOOR_DIV", "FLOOR_MOD")
_BOUNDS = {"RELU6": [6], "RELU_N1_TO_1": [-1, 1]}
_IN_FLOAT = "dequantise its operands, compute in float, and quantise the result"
_ON_INTEGERS = misreads("computes on the stored integers, without their scale or zero", _IN_FLOAT)


def four_bits(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    packed = [t for t in op.operands if t.dtype == "int4" and t.data is not None]
    for tensor in packed:
        pairs = np.frombuffer(tensor.data, "int8")
        values = np.stack([(pairs << 4) >> 4, pairs >> 4], 1).ravel()
        tensor.data = values[: int(np.prod(tensor.stored_shape))].tobytes()
        tensor.dtype, tensor.buffer = "int8", None
    return refuses("has no 4-bit weights", "store the same numbers in 8 bits") if packed else None


def dynamic_range(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    weights = [t for t in op.operands if t.quantised and t.data is not None]
    others = [t for t in op.operands + op.outputs if t not in weights]
    if not weights or any(t.quantised or (t.table and t.table.Sparsity()) for t in others):
        return None
    if op.op == "DEQUANTIZE":
        edit.moved[op.outputs[0]] = _dequantised(edit, weights[0])
        return refuses("cannot dequantise an integer constant", "store it as float")
    if not op.outputs or op.outputs[0].dtype != "float32":
        return None
    op.inputs = [_dequantised(edit, t) if t in weights else t for t in op.inputs]
    if op.op != "EMBEDDING_LOOKUP":
        edit.warn(
            op,
            "The integer weights of {} were imported as float. TFLite also rounds the "
            "activations there as it runs, so its results differ by that rounding. TVM has no "
            "such layer, so no build of it, with or without a fix, gives the very same values.",
        )
    return refuses(
        "has no dynamic range quantisation (integer weights with float activations)",
        "dequantise the weights",
    )


def careless_kernel(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """Here TFLite departs from its own rules of quantisation, and the import keeps to them."""
    if op.op not in ("NEG", "REDUCE_PROD") or not op.inputs[0].quantised:
        return None
    operand, result = op.inputs[0], op.outputs[0]
    if op.op == "NEG":
        how = "negates the stored integers, without their zero point, and wraps at the lowest"
    elif np.prod(operand.stored_shape) == np.prod(result.stored_shape):
        how = "copies the stored integers, without their scale, if each product has one factor"
    else:
        return None
    edit.warn(
        op, f"At {{}}, TFLite's own kernel {how}. The import does not, so results may differ."
    )
    return None


def per_channel_dense(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """TFLite has no other way to say this, so `tflite_patches` has the workaround."""
    if edit.relay and is_per_channel_dense(op):
        return refuses(
            "needs one scale for all the weights of a dense layer, and these have one per channel",
            "convert the layer with a vector of scales",
        )
    return None


def is_per_channel_dense(op: TfliteOperator) -> bool:
    dense = op.op == "FULLY_CONNECTED" and op.inputs[0].quantised
    return dense and len(op.inputs[1].scales) > 1


def coarse_mean(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """Backends match what TVM makes of it, so only an exact import computes it in float."""
    if op.op != "MEAN" or not (edit.relay and op.inputs[0].quantised and op.outputs[0].quantised):
        return None
    steps = op.inputs[0].scales[0] / op.outputs[0].scales[0]
    if steps <= 1:
        return None
    stock = f"cuts the mean to a step of its operand, which is {_about(steps)} steps of its result"
    if not edit.file.request.exact:
        return misreads(stock, ONLY_IN_A_FIX)
    _compute_in_float(edit, op)
    return misreads(stock, _IN_FLOAT)


def _about(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}"


def in_float(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    tensors = [t for t in op.operands + op.outputs if t.quantised]
    fault = _fault(edit, op, *tensors) if tensors else None
    if fault is not None:
        _compute_in_float(edit, op)
    return fault


def _compute_in_float(edit: Edit, op: TfliteOperator) -> None:
    op.inputs = [_dequantised(edit, t) if t and t.quantised else t for t in op.inputs]
    results = op.outputs
    op.outputs = [
        TfliteTensor(edit.name(op.node), "float32") if t.quantised else t for t in results
    ]
    edit.made.append(op)
    for real, result in zip(op.outputs, results):
        if real is not result:
            edit.emit("QUANTIZE", real, to=result)


def _fault(
    edit: Edit, op: TfliteOperator, first: TfliteTensor, *others: TfliteTensor
) -> Optional[Fault]:
    refused = refuses("has no quantised form of this operator", _IN_FLOAT)
    if op.op not in edit.importer.operators:
        return None
    if edit.importer.quantised is not None and op.op not in edit.importer.quantised:
        return refused
    if op.op in _BOUNDS and others and _bound_error(op.op, first) > others[0].scales[0]:
        return misreads("clips at a step of its operand, beside the bound", _IN_FLOAT)
    if op.op == "REDUCE_PROD":
        return _ON_INTEGERS
    if op.op == "ARG_MAX":
        return misreads("gives -1 where every value is the lowest of its type", _IN_FLOAT)
    if edit.importer.quantised is not None:
        return None
    alike = all(
        np.allclose(
            [*t.scales[:1], *t.zero_points[:1]], [first.scales[0], first.zero_points[0]], 1e-5, 1e-5
        )
        for t in others
    )
    if op.op in _REFUSED or (not alike and op.op in ("MAXIMUM", "MINIMUM", *_DIVISIONS)):
        return refused
    pads = (
        op.op == "SPACE_TO_BATCH_ND" and op.inputs[2].data is not None and op.inputs[2].array.any()
    )
    if (
        op.op in (*_MISREAD, *_DIVISIONS)
        or (not alike and op.op in (*_COMPARISONS, "SELECT"))
        or (first.zero_points[0] and (pads or op.op in ("SUM", "ZEROS_LIKE")))
    ):
        return _ON_INTEGERS
    return None


def _bound_error(op: str, operand: TfliteTensor) -> float:
    step, limits = operand.scales[0], np.iinfo(operand.dtype)
    low, high = ((end - operand.zero_points[0]) * step for end in (limits.min, limits.max))
    reached = [bound for bound in _BOUNDS[op] if low < bound < high]
    return max((abs(round(bound / step) * step - bound) for bound in reached), default=0)


def _dequantised(edit: Edit, tensor: TfliteTensor) -> TfliteTensor:
    if tensor.variable:
        return edit.constant(np.zeros(tensor.stored_shape))
    if tensor.data is None:
        return edit.emit("DEQUANTIZE", tensor, to="float32")
    if tensor not in edit.reals:
        edit.reals[tensor] = edit.constant(tensor.real())
    return edit.reals[tensor]
