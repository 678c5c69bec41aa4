"""Recurrent layers, written out step by step, as TVM itself imports those of other formats."""

from __future__ import annotations

import dataclasses
from typing import Any, Dict, List, Optional

import numpy as np

from partdiff.worker.frontends.dataflow import is_layer
from partdiff.worker.frontends.faults import TURNS, UNCHECKED, Fault, misreads, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteGraph, TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit, known, result_of
from partdiff.worker.frontends.tflite.workarounds.operands import FIXED
from partdiff.worker.frontends.tflite.workarounds.options import ACTIVATIONS

Values = Dict[TfliteTensor, Any]


def loop(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op != "WHILE":
        return None
    test, body = (
        edit.file.graphs[op.options[f"{part}_subgraph_index"]] for part in ("cond", "body")
    )
    if not any(is_layer(each.op) for each in body.operators) or not (edit.relay or _moves(body)):
        return None
    turns: List[Values] = []
    values = [edit.value(tensor) if "int" in tensor.dtype else None for tensor in op.inputs]
    while (going := _counted(test, values).get(test.outputs[0])) and len(turns) < TURNS:
        turns.append(_counted(body, values))
        values = [turns[-1].get(tensor) for tensor in body.outputs]
    if going is None or going:
        return None
    state = list(op.inputs)
    for counters in turns:
        state = _inline(edit, body, state, counters)
    edit.moved.update(zip(op.outputs, state))
    cause = "has no converter for WHILE" if edit.relay else "cannot slice at a loop's counter"
    return refuses(cause, "unroll the loop")


def _moves(body: TfliteGraph) -> bool:
    """Whether an operand that Relax needs to be a constant changes from turn to turn."""
    fixed = [
        each.inputs[at]
        for each in body.operators
        for at in FIXED["relax"].get(each.op, ())
        if at < len(each.inputs)
    ]
    return any(tensor.data is None for tensor in fixed)


def _counted(graph: TfliteGraph, arguments: List[Any]) -> Values:
    """The whole numbers and truth values that follow from the arguments."""
    values = dict(zip(graph.inputs, arguments))

    def value(tensor: TfliteTensor) -> Any:
        return values[tensor] if tensor in values else known(tensor)

    for each in graph.operators:
        for tensor in each.outputs:
            if tensor.dtype in ("int32", "int64", "bool"):
                values[tensor] = result_of(each, tensor, value)
    return {t: v for t, v in values.items() if v is not None and not np.isnan(v).any()}


def _inline(
    edit: Edit, body: TfliteGraph, arguments: List[TfliteTensor], counters: Values
) -> List[TfliteTensor]:
    copies = dict(zip(body.inputs, arguments))
    copies.update((tensor, edit.constant(counters[tensor], tensor.dtype)) for tensor in counters)
    for each in body.operators:
        if not counters.keys() >= set(each.outputs):
            copies.update((tensor, edit.like(tensor)) for tensor in each.outputs)
            for tensor in each.outputs if not edit.file.resized else ():
                copies[tensor].shape, copies[tensor].settled = tensor.shape, tensor.settled
            inputs, outputs = (
                [copies.get(t, t) for t in side] for side in (each.inputs, each.outputs)
            )
            changes = {"inputs": inputs, "outputs": outputs, "options": dict(each.options)}
            edit.made.append(dataclasses.replace(each, unrolled=True, **changes))  # type: ignore[arg-type]
    return [copies.get(tensor, tensor) for tensor in body.outputs]


def lstm(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if op.op != "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return None
    edit.warn(op, "TFLite keeps the state of {} from call to call. The import is of a first call.")
    shape, options = edit.shape(op.inputs[0]), op.options
    axis = 0 if options.get("time_major") else 1
    steps, batch = shape[axis], shape[1 - axis]
    if not steps or not batch or options.get("diagonal_recurrent_tensors"):
        edit.warn(op, UNCHECKED)
        return None
    extras = any(op.inputs[at] for at in (9, 10, 11, 16, 17)) or any(op.inputs[20:])
    clips = 0 < options["cell_clip"] < steps  # a cell gains less than 1 in a step
    usual = not (extras or clips or not axis) and options["fused_activation_function"] == 4
    readable = edit.relay and len(op.inputs) == 24 and all(t and t.buffer for t in op.inputs[1:9])
    if readable and usual and (batch == 1 or steps == 1):
        return None
    state = [
        edit.constant(np.zeros(tensor.stored_shape or tensor.shape)) for tensor in op.inputs[18:20]
    ]
    results = []
    for step in range(steps):
        bounds = [0] * axis + [step], [0] * axis + [step + 1], [1] * (axis + 1)
        masks = {"begin_mask": axis, "end_mask": axis, "shrink_axis_mask": 1 << axis}
        state = _cell(edit, op, edit.emit("STRIDED_SLICE", op.inputs[0], *bounds, **masks), *state)
        results.append(state[0])
    edit.emit("PACK", *results, to=op.outputs[0], axis=axis, values_count=steps)
    if readable and axis and not op.inputs[16]:
        return misreads("reads only a plain LSTM with a batch of one", "write out its steps")
    return refuses("cannot read this form of LSTM", "write out its steps")


def _cell(
    edit: Edit, op: TfliteOperator, x: TfliteTensor, hidden: TfliteTensor, cell: TfliteTensor
) -> List[TfliteTensor]:
    emit, given = edit.emit, op.inputs + [None] * 4
    activation = ACTIVATIONS.get(op.options["fused_activation_function"])

    def gate(number: int, peephole: Any = None, peeped: Any = None) -> TfliteTensor:
        bias, norm = given[12 + number], given[20 + number]
        total = emit("FULLY_CONNECTED", x, given[1 + number], *([] if norm else [bias]))
        total = emit("ADD", total, emit("FULLY_CONNECTED", hidden, given[5 + number]))
        total = emit("ADD", total, emit("MUL", peeped, peephole)) if peephole else total
        if not norm:
            return total
        centred = emit("SUB", total, emit("MEAN", total, [1], keep_dims=True))
        variance = emit("MEAN", emit("MUL", centred, centred), [1], keep_dims=True)
        unit = emit("MUL", centred, emit("RSQRT", emit("ADD", variance, 1e-8)))
        return emit("ADD", emit("MUL", unit, norm), bias)

    def squashed(tensor: TfliteTensor) -> TfliteTensor:
        return emit(activation, tensor) if activation else tensor

    def clipped(tensor: TfliteTensor, bound: float) -> TfliteTensor:
        return emit("MAXIMUM", emit("MINIMUM", tensor, bound), -bound) if bound > 0 else tensor

    forget = emit("LOGISTIC", gate(1, given[10], cell))
    admit = emit("LOGISTIC", gate(0, given[9], cell)) if given[1] else emit("SUB", 1.0, forget)
    cell = emit("ADD", emit("MUL", forget, cell), emit("MUL", admit, squashed(gate(2))))
    cell = clipped(cell, op.options["cell_clip"])
    result = emit("MUL", emit("LOGISTIC", gate(3, given[11], cell)), squashed(cell))
    if given[16]:
        projected = emit("FULLY_CONNECTED", result, *filter(None, given[16:18]))
        result = clipped(projected, op.options["proj_clip"])
    return [result, cell]
