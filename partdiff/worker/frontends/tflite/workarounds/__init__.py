"""Rewrites what TVM's TFLite importers refuse or misread, in TFLite's own operators.

A workaround returns the fault that it found, and None if the operator is right as it is.
"""

from __future__ import annotations

from typing import Optional

from partdiff.worker.frontends.faults import UNCHECKED, Fault, failed_at
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, upstream
from partdiff.worker.frontends.tflite.workarounds import (
    operands,
    options,
    quantised,
    recurrent,
    relax_only,
    sparse,
    spellings,
)
from partdiff.worker.frontends.tflite.workarounds.edit import Edit

RESPELLED = (*spellings.SPELLINGS, "EMBEDDING_LOOKUP")
CONTROL_FLOW = {"IF": "if", "WHILE": "loop"}
_UNCHECKED = (
    *("TFLite_Detection_PostProcess", "NON_MAX_SUPPRESSION", "STABLEHLO_", "BIDIRECTIONAL_"),
    *("LSTM", "SVDF", "UNIDIRECTIONAL_SEQUENCE_RNN", "EMBEDDING_LOOKUP_SPARSE", "HASHTABLE"),
    *("CONV_3D", "DILATE", "RFFT2D", "UNIQUE", "READ_VARIABLE", "RANDOM_", "MULTINOMIAL"),
)
"""How the names start of operators whose options or state no test compares with TFLite's."""


def _options(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    own = (
        options.BY_OPERATOR
        if edit.relay or op.op in options.BY_OPERATOR
        else relax_only.BY_OPERATOR
    )
    return own[op.op](edit, op) if op.op in own else None


_WORKAROUNDS = (
    sparse.densify,
    operands.outside_the_flatbuffer,
    operands.shared_name,
    operands.absent_bias,
    operands.computed_sizes,
    operands.scalar_in_a_vector,
    operands.stale_sizes,
    operands.open_split,
    operands.no_axes,
    quantised.four_bits,
    quantised.dynamic_range,
    quantised.careless_kernel,
    quantised.per_channel_dense,
    quantised.coarse_mean,
    quantised.in_float,
    spellings.lacking,
    recurrent.loop,
    recurrent.lstm,
    _options,
    operands.slice_bounds,
)


def work_around(edit: Edit) -> None:
    """Operators that the importer still lacks afterwards are marked opaque."""
    graph = edit.graph
    pending = graph.operators[::-1]
    while pending:
        op = pending.pop()
        op.inputs = [edit.moved.get(tensor, tensor) for tensor in op.inputs]
        if _is_replaced(edit, op):
            pending += reversed(edit.made)
            continue
        if op.op not in edit.importer.operators:
            edit.make_opaque(op)
        elif op.op.startswith(_UNCHECKED):
            edit.warn(op, UNCHECKED)
        edit.accept(op)
    graph.outputs = [edit.moved.get(tensor, tensor) for tensor in graph.outputs]
    graph.operators = upstream(edit.done, graph.outputs)


def _is_replaced(edit: Edit, op: TfliteOperator) -> bool:
    edit.node, edit.made = op.node, []
    for workaround in _WORKAROUNDS:
        try:
            fault = workaround(edit, op)
        except (LookupError, TypeError, ValueError, AttributeError) as error:  # a malformed node
            if not edit.file.request.stand_in:
                raise failed_at(edit.file.path, op.node, op.op, error) from None
            edit.make_opaque(op)
            return False
        if fault and op.table and not op.unrolled:
            edit.faults.add(fault, op.node, op.op)
        if edit.made or (fault and any(tensor in edit.moved for tensor in op.outputs)):
            return True
    return False
