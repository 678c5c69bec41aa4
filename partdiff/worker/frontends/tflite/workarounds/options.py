"""Builtin options that TVM's importers ignore or misread. Each takes the operator that it names."""

from __future__ import annotations

import math
from typing import Any, Optional

import numpy as np

from partdiff.worker.frontends.faults import ROUNDING, Fault, misreads, refuses
from partdiff.worker.frontends.tflite.tflite_graph import DTYPES, TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit
from partdiff.worker.frontends.tflite.workarounds.operands import SAME, vectors_are_numbers

ACTIVATIONS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH"}
_COMBINING = ("ADD", "SUB", "MUL", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SELECT")
_COMBINING_TOO = ("EQUAL", "NOT_EQUAL", "LESS", "GREATER", "PACK", "CONCATENATION", "SELECT_V2")


def transpose_conv(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    result, options = op.outputs[0], op.options
    activation = ACTIVATIONS.get(options.get("fused_activation_function", 0))
    if activation and not _saturates(result, activation):
        options["fused_activation_function"] = 0
        edit.emit(activation, edit.keep(op), to=result)
        return misreads("drops the fused activation", "apply the activation separately")
    sizes, kernel, data = op.inputs[:3]
    strides, window = (options["stride_h"], options["stride_w"]), np.array(edit.shape(kernel)[1:3])
    if sizes.data is None or (
        options["padding"] == SAME and all(np.greater_equal(window, strides))
    ):
        return None
    reached = (np.array(edit.shape(data)[1:3]) - 1) * strides + window
    missing = np.maximum(sizes.array[1:3] - reached, 0)
    weights = kernel.array if kernel.data is not None else edit.value(kernel)
    if not missing.any():
        return None
    margins = [(0, 0), *((0, n) for n in missing), (0, 0)]
    if weights is None:
        op.inputs[1] = wider = edit.emit("PAD", kernel, margins)
        wider.shape = (np.array(edit.shape(kernel)) + np.sum(margins, 1)).tolist()
        wider.settled = True
        edit.made.append(op)
    else:
        zero = kernel.zero_points[0] if kernel.quantised else 0
        padded = np.pad(weights, margins, constant_values=zero)
        op.inputs[1] = wider = edit.constant(padded, kernel.dtype)
        wider.scales, wider.zero_points = kernel.scales, kernel.zero_points
    return misreads(
        "leaves out the rows and columns that no window reaches", "widen the kernel with zeros"
    )


def _saturates(result: TfliteTensor, activation: str) -> bool:
    """Whether the range of a quantised result does the activation's work."""
    if not result.quantised or activation == "TANH":
        return False
    low, high = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}[activation]
    steps = np.rint(np.divide([low, high], result.scales[0])) + result.zero_points[0]
    return bool(steps[0] <= np.iinfo(result.dtype).min and steps[1] >= np.iinfo(result.dtype).max)


def depthwise_conv_2d(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    data, kernel = (tensor.shape for tensor in op.inputs[:2])
    if not (data and kernel and data[-1] and kernel[-1]):
        return None
    if op.options["depth_multiplier"] == kernel[-1] // data[-1]:
        return None
    op.options["depth_multiplier"] = kernel[-1] // data[-1]
    return refuses("relies on `depth_multiplier`, which TFLite ignores", "set it from the shapes")


def fully_connected(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.options.get("weights_format"):
        edit.warn(op, "TVM reads the shuffled weights of {} as if they were in order.")
    if edit.relay or op.options.get("keep_num_dims"):
        return None
    data, width = op.inputs[0], edit.shape(op.inputs[1])[1]
    if edit.rank(data) == 2 and (data.shape or [])[1] in (width, None):
        return None
    op.inputs[0] = edit.emit("RESHAPE", data, [-1, width])
    edit.made.append(op)
    effect = misreads if edit.shape(data)[-1:] == [width] else refuses
    return effect("does not flatten a dense layer's operand", "reshape it first")


def softmax(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    beta, data = op.options.get("beta", 1), op.inputs[0]
    if beta == 1:
        return None
    if data.quantised:
        data = edit.emit("DEQUANTIZE", data, to="float32")
    op.inputs[0], op.options["beta"] = edit.emit("MUL", data, beta), 1.0
    edit.made.append(op)
    return misreads("ignores `beta`", "multiply by it first")


def gelu(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not op.options.get("approximate"):
        return None
    x, emit = op.inputs[0], edit.emit
    inner = emit("ADD", x, emit("MUL", emit("MUL", emit("MUL", x, x), x), 0.044715))
    curve = emit("ADD", emit("TANH", emit("MUL", inner, math.sqrt(2 / math.pi))), 1.0)
    emit("MUL", emit("MUL", x, 0.5), curve, to=op.outputs[0])
    return misreads("ignores `approximate`, and computes the exact GELU", "write out the tanh form")


def round_to_even(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not (edit.relay and op.table):
        return None
    x, emit = op.inputs[0], edit.emit
    nearest = emit("ROUND", x)
    is_tie = emit("EQUAL", emit("ABS", emit("SUB", x, nearest)), 0.5, to="bool")
    even = emit("MUL", emit("ROUND", emit("MUL", x, 0.5)), 2.0)
    emit("SELECT", is_tie, even, nearest, to=op.outputs[0])
    return ROUNDING


def gather(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not op.options.get("batch_dims"):
        return None
    data, indices = op.inputs
    shape, rank = edit.shape(data), edit.rank(indices)
    axis, batch = op.options["axis"] % len(shape), op.options["batch_dims"] % (rank + 1)
    batch -= op.options["batch_dims"] < 0
    if None in shape:
        edit.warn(op, "TVM ignores the `batch_dims` of {}, so the import computes something else.")
        return None
    sizes, between = np.array(shape), list(range(batch, axis))
    if between:  # they go first, so that the batch and the axis can be merged
        data = edit.emit("TRANSPOSE", data, [*between, *range(batch), *range(axis, len(shape))])
    flat = edit.emit("RESHAPE", data, [*sizes[between], -1, *sizes[axis + 1 :]])
    starts = np.arange(sizes[:batch].prod()).reshape(*sizes[:batch], *[1] * (rank - batch))
    indices = edit.emit("ADD", indices, edit.constant(starts * sizes[axis], indices.dtype))
    taken = edit.emit(
        "GATHER", flat, indices, to=None if between else op.outputs[0], axis=len(between)
    )
    if between:
        order = [*range(len(between), axis), *range(len(between))]
        order += range(axis, len(shape) - 1 + rank - batch)
        edit.emit("TRANSPOSE", taken, order, to=op.outputs[0])
    return misreads("ignores `batch_dims`", "merge the batch into the axis, and offset the indices")


def batch_matmul(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    ranks, result = [edit.rank(tensor) for tensor in op.inputs], op.outputs[0]
    if ranks == [2, 2] and not edit.relay:
        return None
    left, right = (np.array([size or -1 for size in edit.shape(t)]) for t in op.inputs)
    batch = np.broadcast_shapes(*(tuple(abs(shape[:-2])) for shape in (left, right)))
    spreads_right = edit.relay and (ranks[1] != 3 or ranks[0] == 3)
    if (
        batch
        and batch == tuple(abs(left[:-2]))
        and (spreads_right or batch == tuple(abs(right[:-2])))
    ):
        return None
    for side, shape in enumerate((left, right)):
        full = np.array([*(batch or [1]), *shape[-2:]])
        if tuple(shape) != tuple(full):
            op.inputs[side] = broadcast(edit, op.inputs[side], shape, full)
    if batch:
        edit.made.append(op)
    else:
        edit.emit("SQUEEZE", edit.keep(op), to=result, squeeze_dims=np.zeros(1, "int32"))
    return refuses("needs both matrices to have the same batch dimensions", "broadcast them first")


def broadcast(
    edit: Edit, tensor: TfliteTensor, shape: Any, full: Any, to: Any = None
) -> TfliteTensor:
    raised = [1] * (len(full) - len(shape)) + list(shape)
    repeats = [new if old == 1 else 1 for old, new in zip(raised, full)]
    if max(repeats) == 1:
        return edit.emit("RESHAPE", tensor, raised, to=to)
    tensor = edit.emit("RESHAPE", tensor, raised) if len(shape) < len(full) else tensor
    return edit.emit("TILE", tensor, repeats, to=to)


def select(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    rank = edit.rank(op.inputs[1]) if op.table and edit.rank(op.inputs[0]) == 1 else 0
    if rank < 2 or edit.shape(op.inputs[0]) == [1]:
        return None
    shape = edit.shape(op.inputs[1])
    op.inputs[0] = edit.emit("RESHAPE", op.inputs[0], [-1] + [1] * (rank - 1))
    edit.made.append(op)
    effect = misreads if shape[-1] in (1, shape[0]) else refuses
    return effect("applies a vector of conditions to the last axis, not the first", "reshape it")


def squeeze(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    given = op.options.get("squeeze_dims")
    if given is not None and len(given):
        return None
    axes = np.flatnonzero([size == 1 for size in edit.shape(op.inputs[0])]).astype("int32")
    if not len(axes):
        return None
    edit.emit("SQUEEZE", op.inputs[0], to=op.outputs[0], squeeze_dims=axes)
    return (refuses if given is None else misreads)("needs the axes to be listed", "list them")


def reverse_v2(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    data, axes = op.inputs
    if axes.data is None or (axes.array.size == 1 and (vectors_are_numbers() or not edit.relay)):
        return None
    strides = np.ones(edit.rank(data), "int32")
    strides[axes.array] = -1
    every = (1 << len(strides)) - 1
    bounds = strides * 0, strides * 0, strides
    edit.emit("STRIDED_SLICE", data, *bounds, to=op.outputs[0], begin_mask=every, end_mask=every)
    return refuses("cannot read the vector of axes", "write it as a backward slice")


def cast(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not op.options_table or DTYPES.get(op.options["out_data_type"]) == op.outputs[0].dtype:
        return None
    op.options, op.options_table = {}, ""
    return misreads("goes by `out_data_type`, which TFLite ignores", "drop that option")


def arg_max(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """Indices of the other width are the same numbers, until they meet a second operand."""
    result, own = op.outputs[0], "int32" if edit.relay else "int64"
    reached, combined = {result}, False
    for later in edit.graph.operators if result.dtype != own else ():
        if reached.intersection(later.operands):
            combined |= later.op in (*_COMBINING, *_COMBINING_TOO)
            reached.update(
                t for t in later.outputs if t.dtype == result.dtype and later.op != "CAST"
            )
    if not combined:
        return None
    indices = edit.keep(op)
    indices.dtype = own
    edit.emit("CAST", indices, to=result)
    return refuses("ignores `output_type`, so the indices do not fit what follows", "cast them")


BY_OPERATOR = {
    "ARG_MAX": arg_max,
    "ARG_MIN": arg_max,
    "BATCH_MATMUL": batch_matmul,
    "CAST": cast,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "FULLY_CONNECTED": fully_connected,
    "GATHER": gather,
    "GELU": gelu,
    "REVERSE_V2": reverse_v2,
    "ROUND": round_to_even,
    "SELECT": select,
    "SOFTMAX": softmax,
    "SQUEEZE": squeeze,
    "TRANSPOSE_CONV": transpose_conv,
}
