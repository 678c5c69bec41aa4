"""Operators that Relay's importer gets right, and Relax's does not."""

from __future__ import annotations

import math
from typing import Optional

import numpy as np

from partdiff.worker.frontends.faults import Fault, misreads, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit

_UNRUNNABLE = refuses("makes it a call that cannot run", "write it with RESHAPE and TRANSPOSE")


def symmetric_pad(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not op.options.get("mode") or op.inputs[1].data is None:
        return None
    data, margins = op.inputs[0], op.inputs[1].array
    for axis in np.flatnonzero(margins.any(1)).tolist():
        before, after = margins[axis]
        parts = [_backwards(edit, data, axis, before - 1, -(1 << 30))] if before else []
        parts += [data, _backwards(edit, data, axis, -1, -1 - after)] if after else [data]
        data = edit.emit("CONCATENATION", *parts, axis=axis)
    edit.moved[op.outputs[0]] = data
    return refuses("has no SYMMETRIC mode", "join backward slices to the operand")


def expand_dims(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.inputs[1].data is None:
        return None
    sizes = [size or -1 for size in edit.shape(op.inputs[0])]
    sizes.insert(op.inputs[1].array.item() % (len(sizes) + 1), 1)
    edit.emit("RESHAPE", op.inputs[0], sizes, to=op.outputs[0])
    return refuses("fails on every EXPAND_DIMS", "write it as RESHAPE")


def nearest_corners(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not op.options.get("align_corners"):
        return None
    data, sizes = op.inputs
    pairs = zip(edit.shape(data)[1:], sizes.array if sizes.data is not None else ())
    places = [
        np.arange(new, dtype="f4") * np.float32(((old or 1) - 1) / max(new - 1, 1))
        for old, new in pairs
    ]
    if all((np.rint(axis) == np.floor(axis + 0.5)).all() for axis in places):
        return None
    for axis, place in enumerate(places, 1):
        # The importer checks constant indices against every element of the result, in Python.
        indices = edit.emit("CAST", place + 0.5, to="int32")
        data = edit.emit("GATHER", data, indices, axis=axis)
    edit.moved[op.outputs[0]] = data
    return misreads("takes the even neighbour where two are equally near", "write it as GATHER")


def gather_nd(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    data, indices = op.inputs
    if edit.rank(indices) < 2:
        return None
    shape, depth = edit.shape(data), edit.shape(indices)[-1]
    if depth is None or None in shape[1:]:
        raise ValueError("its sizes are unknown, and TVM transposes its indices")
    strides = [math.prod(size or 1 for size in shape[axis + 1 : depth]) for axis in range(depth)]
    steps = edit.emit("MUL", indices, edit.constant(strides, indices.dtype))
    flat = edit.emit("SUM", steps, [edit.rank(indices) - 1])
    rows = edit.emit("RESHAPE", data, [-1, *shape[depth:]])
    edit.emit("GATHER", rows, flat, to=op.outputs[0], axis=0)
    effect = misreads if (edit.shape(indices)[-2] or 1) <= len(shape) else refuses
    return effect("transposes the indices", "flatten them, and write it as GATHER")


def _backwards(edit: Edit, data: TfliteTensor, axis: int, start: int, stop: int) -> TfliteTensor:
    bounds = ([1] * axis + [last] for last in (start, stop, -1))
    whole = (1 << axis) - 1
    return edit.emit("STRIDED_SLICE", data, *bounds, begin_mask=whole, end_mask=whole)


def space_to_batch(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    data, block, margins = op.inputs
    if block.data is None or margins.data is None or None in edit.shape(data)[1:]:
        return None
    count, sizes = block.array.size, np.array(edit.shape(data)[1:])
    rest, blocks = sizes[count:], (sizes[:count] + margins.array.sum(1)) // block.array
    if margins.array.any():
        data = edit.emit("PAD", data, [[0, 0], *margins.array, *[[0, 0]] * len(rest)])
    data = edit.emit("RESHAPE", data, [-1, *np.ravel([blocks, block.array], "F"), rest.prod()])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    edit.emit(
        "RESHAPE", edit.emit("TRANSPOSE", data, order), [-1, *blocks, *rest], to=op.outputs[0]
    )
    return _UNRUNNABLE


def batch_to_space(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    data, block, crops = op.inputs
    if block.data is None or crops.data is None or None in edit.shape(data)[1:]:
        return None
    count, sizes = block.array.size, np.array(edit.shape(data)[1:])
    rest, whole = sizes[count:], sizes[:count] * block.array
    data = edit.emit("RESHAPE", data, [*block.array, -1, *sizes[:count], rest.prod()])
    pairs = np.ravel([range(count + 1, 2 * count + 1), range(count)], "F")
    data = edit.emit("TRANSPOSE", data, [count, *pairs, 2 * count + 1])
    data = edit.emit("RESHAPE", data, [-1, *whole, *rest])
    if crops.array.any():
        bounds = [0, *crops.array[:, 0]], [1 << 30, *(whole - crops.array[:, 1])], [1] * (count + 1)
        data = edit.emit("STRIDED_SLICE", data, *bounds)
    edit.moved[op.outputs[0]] = data
    return _UNRUNNABLE


BY_OPERATOR = {
    "BATCH_TO_SPACE_ND": batch_to_space,
    "EXPAND_DIMS": expand_dims,
    "GATHER_ND": gather_nd,
    "MIRROR_PAD": symmetric_pad,
    "RESIZE_NEAREST_NEIGHBOR": nearest_corners,
    "SPACE_TO_BATCH_ND": space_to_batch,
}
