"""Operands in a form that TVM's importers do not expect."""

from __future__ import annotations

from typing import Optional

import numpy as np

from partdiff.worker.frontends import size_arithmetic as arithmetic
from partdiff.worker.frontends.faults import Fault, misreads, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator
from partdiff.worker.frontends.tflite.workarounds.edit import Edit

SAME = 0
_REDUCERS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
_SECOND = (
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "ARG_MAX", "ARG_MIN", "TRANSPOSE", "TILE"),
    *("TOPK_V2", "PAD", "MIRROR_PAD", "EXPAND_DIMS", "ONE_HOT", "REVERSE_V2", *_REDUCERS),
)
_FIXED = {
    **dict.fromkeys(_SECOND, (1,)),
    **dict.fromkeys(("SLICE", "PADV2", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"), (1, 2)),
    **dict.fromkeys(("SPLIT", "FILL", "TRANSPOSE_CONV"), (0,)),
    "SPLIT_V": (1, 2),
    "STRIDED_SLICE": (1, 2, 3),
}
FIXED = {
    "relay": _FIXED,
    "relax": {**_FIXED, "RESHAPE": (1,), "BROADCAST_TO": (1,)},
}
"""The operands that must be constants."""
_SCALARS = {"EXPAND_DIMS": 1, "ONE_HOT": 1, "TOPK_V2": 1, "SPLIT": 0, "SPLIT_V": 2}
_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_WINDOWS = ("CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")


def outside_the_flatbuffer(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """The writer moves them."""
    if any(t.table and isinstance(t.data, memoryview) for t in op.operands):
        return refuses(
            "does not find weights that lie after the flatbuffer (Buffer.offset)",
            "move the weights into the flatbuffer",
        )
    return None


def shared_name(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """The reader has renamed them."""
    named = [tensor for tensor in op.operands if tensor.table and tensor.table.Name()]
    if any(edit.first_named.get(tensor.table.Name(), tensor) is not tensor for tensor in named):
        return misreads("confuses tensors that share a name", "give each its own")
    return None


def computed_sizes(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    changed = False
    for position in FIXED[edit.importer.engine].get(op.op, ()):
        tensor = op.inputs[position] if position < len(op.inputs) else None
        value = edit.value(tensor) if tensor and tensor.data is None else None
        if tensor is None or value is None:
            continue
        if op.op == "TRANSPOSE_CONV":
            value = np.array([1, *value[1:]])  # importers take the batch from the data
        elif op.op == "RESHAPE" and np.isnan(value).sum() == 1 and -1 not in value:
            value = np.nan_to_num(value, nan=-1)
        if not np.isnan(value).any():
            op.inputs[position], changed = edit.constant(value, tensor.dtype), True
    if changed and op.op == "FILL" and not edit.relay:  # right, but its sizes would be unknown
        edit.faults.applied.add("computed the sizes of FILL beforehand")
        return None
    if not changed:
        return None
    return refuses(
        "needs a constant for a size, an axis or a bound that the model computes",
        "compute it beforehand, from the input shapes",
    )


def scalar_in_a_vector(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    tensor = op.inputs[_SCALARS[op.op]] if op.op in _SCALARS else None
    if tensor is None or tensor.data is None or tensor.shape != [1] or vectors_are_numbers():
        return None
    op.inputs[_SCALARS[op.op]] = edit.constant(tensor.array[0], tensor.dtype)
    return refuses("cannot read a vector of one element as a number", "give it as a scalar")


def vectors_are_numbers() -> bool:
    """Whether NumPy still has `int(array([1]))`, on which the importers rely."""
    return bool(np.lib.NumpyVersion(np.__version__) < "2.4.0")


def absent_bias(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op not in _LAYERS or op.inputs[-1] is not None:
        return None
    op.inputs.pop()
    return refuses("fails on a bias that is marked as left out", "drop that operand")


def stale_sizes(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    """The writer stores what is known. Importers infer the rest, except for EXPAND_DIMS."""
    data, options = op.inputs[0] if op.inputs else None, op.options
    if op.op == "EXPAND_DIMS" and data:
        edit.shape(data)
    if data is None or not data.stored_shape or data.shape == data.stored_shape:
        return None
    stored, wrong = data.stored_shape, False
    if op.op in _WINDOWS and options.get("padding") == SAME and data.shape[1:] != stored[1:]:
        for axis, stride in enumerate((options["stride_h"], options["stride_w"]), 1):
            wrong |= stride > 1 and (stored[axis] - (edit.shape(data)[axis] or 1)) % stride != 0
    elif op.op in ("STRIDED_SLICE", "SLICE", "PRELU") and _goes_to_the_end(op):
        wrong = any(old < (new or 1) for old, new in zip(stored, edit.shape(data)))
    if not wrong:
        return None
    return misreads(
        "goes by the sizes stored in the file, which do not hold for these inputs",
        "store the true sizes",
    )


def _goes_to_the_end(op: TfliteOperator) -> bool:
    if op.op == "SLICE":
        return op.inputs[2].data is not None and -1 in op.inputs[2].array
    return op.op == "PRELU" or bool(op.options.get("end_mask") or op.options.get("ellipsis_mask"))


def open_split(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op != "SPLIT_V" or any(tensor.data is None for tensor in op.inputs[1:]):
        return None
    sizes = op.inputs[1].array
    whole = edit.shape(op.inputs[0])[op.inputs[2].array.item()] if -1 in sizes[:-1] else None
    if whole is None:
        return None
    op.inputs[1] = edit.constant(np.where(sizes < 0, whole - sizes.sum() - 1, sizes))
    return refuses("takes the size -1, which means the rest, as it stands", "give every size")


def no_axes(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op not in _REDUCERS or op.inputs[1].data is None or op.inputs[1].array.size:
        return None
    data, result = op.inputs[0], op.outputs[0]
    if data.quantised:
        edit.emit("QUANTIZE", data, to=result)
    else:
        edit.emit("RESHAPE", data, [size or -1 for size in edit.shape(data)], to=result)
    return misreads("does not take an empty list of axes to mean none", "pass the operand on")


def slice_bounds(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op != "STRIDED_SLICE" or any(tensor.data is None for tensor in op.inputs[1:]):
        return None
    begin, end, strides = (tensor.array for tensor in op.inputs[1:])
    if op.options.get("offset") and begin.any():
        op.inputs[2], op.options["offset"] = edit.constant(begin + end), False
        return misreads("ignores `offset`, which makes the end a length", "give the end itself")
    parts = enumerate(arithmetic.slices(op.options, begin, end, strides))
    open_ = [i for i, s in parts if isinstance(s, slice) and s.stop is None and s.step < 0]
    if not open_ or not edit.relay:
        return None
    op.inputs[2] = edit.constant([-(1 << 30) if i in open_ else n for i, n in enumerate(end)])
    op.options["end_mask"] &= ~sum(1 << bit for bit in open_)
    return misreads("stops one element short in a slice that runs backwards", "give its end")
