"""Operators that an importer lacks, written in simpler ones."""

from __future__ import annotations

from typing import Any, Optional

import numpy as np

from partdiff.worker.frontends.faults import Fault, lacks, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit
from partdiff.worker.frontends.tflite.workarounds.options import broadcast


def _select_v2(edit: Edit, op: TfliteOperator) -> str:
    edit.emit("SELECT", *op.inputs, to=op.outputs[0])
    return "SELECT, which broadcasts in TVM"


def _broadcast_to(edit: Edit, op: TfliteOperator) -> str:
    sizes = _numbers(edit, op.inputs[1])
    if sizes is not None:
        shape = [size or -1 for size in edit.shape(op.inputs[0])]
        broadcast(edit, op.inputs[0], shape, sizes, op.outputs[0])
    return "RESHAPE and TILE"


def _reduce_all(edit: Edit, op: TfliteOperator) -> str:
    failed = edit.emit("LOGICAL_NOT", op.inputs[0])
    edit.emit(
        "LOGICAL_NOT", edit.emit("REDUCE_ANY", failed, op.inputs[1], **op.options), to=op.outputs[0]
    )
    return "REDUCE_ANY between two LOGICAL_NOT"


def _relu_0_to_1(edit: Edit, op: TfliteOperator) -> str:
    edit.emit(
        "RELU",
        edit.emit("RELU_N1_TO_1", op.inputs[0], to=edit.like(op.outputs[0])),
        to=op.outputs[0],
    )
    return "RELU_N1_TO_1 and RELU"


def _sign(edit: Edit, op: TfliteOperator) -> str:
    x, zero = op.inputs[0], edit.constant(0, op.inputs[0].dtype)
    sides = [edit.emit(test, x, zero, to="bool") for test in ("GREATER", "LESS")]
    edit.emit("SUB", *(edit.emit("CAST", side, to=x.dtype) for side in sides), to=op.outputs[0])
    return "the difference of two comparisons"


def _of_sizes(edit: Edit, op: TfliteOperator) -> str:
    sizes = _numbers(edit, op.outputs[0], op)
    if sizes is not None:
        edit.moved[op.outputs[0]] = edit.constant(sizes, op.outputs[0].dtype)
    return "a constant"


def _dynamic_update_slice(edit: Edit, op: TfliteOperator) -> str:
    (whole, part), starts = op.inputs[:2], _numbers(edit, op.inputs[2])
    outer, inner = np.array(edit.shape(whole)), np.array(edit.shape(part))
    if starts is not None and None not in (*outer, *inner):
        starts = np.clip(starts, 0, outer - inner)
        margins = np.stack([starts, outer - inner - starts], 1)
        inside = edit.constant(np.pad(np.ones(inner, bool), margins), "bool")
        edit.emit("SELECT", inside, edit.emit("PAD", part, margins), whole, to=op.outputs[0])
    return "PAD and SELECT"


def _numbers(edit: Edit, tensor: TfliteTensor, maker: Optional[TfliteOperator] = None) -> Any:
    value = edit.result(maker, tensor) if maker else edit.value(tensor)
    return None if value is None or np.isnan(value).any() else value.astype("int64")


SPELLINGS = {
    "BROADCAST_ARGS": _of_sizes,
    "BROADCAST_TO": _broadcast_to,
    "DYNAMIC_UPDATE_SLICE": _dynamic_update_slice,
    "RANK": _of_sizes,
    "REDUCE_ALL": _reduce_all,
    "RELU_0_TO_1": _relu_0_to_1,
    "SELECT_V2": _select_v2,
    "SIGN": _sign,
}
"""Each writes the operator if it can, and names what it writes."""


def lacking(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op == "EMBEDDING_LOOKUP":
        edit.emit("GATHER", *reversed(op.inputs), to=op.outputs[0], axis=0)
        swaps = refuses("takes the indices for the table", "write it as GATHER")
        return swaps if op.op in edit.importer.operators else lacks(op.op, "GATHER")
    if op.op in edit.importer.operators or op.op not in SPELLINGS:
        return None
    spelling = SPELLINGS[op.op](edit, op)
    return lacks(op.op, spelling) if edit.made or op.outputs[0] in edit.moved else None
