"""Sparse weights, which TVM reads only if a DENSIFY hands them straight to a convolution."""

from __future__ import annotations

from typing import Any, Optional

import numpy as np
from flatbuffers import number_types

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.faults import Fault, refuses
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.workarounds.edit import Edit

_DENSE_FORMAT = 0
_INDEX_TYPES = {1: number_types.Int32Flags, 2: number_types.Uint16Flags, 3: number_types.Uint8Flags}


def densify(edit: Edit, op: TfliteOperator) -> Optional[Fault]:
    if not any(map(_is_sparse, op.operands)):
        return None
    if op.op == "DENSIFY":
        readers = [each for each in edit.graph.operators if op.outputs[0] in each.operands]
        if all(each.op == "CONV_2D" and not op.outputs[0].quantised for each in readers):
            return None
        edit.moved[op.outputs[0]] = _dense(edit, op.inputs[0])
    else:
        op.inputs = [_dense(edit, t) if t and _is_sparse(t) else t for t in op.inputs]
    return refuses("takes sparse weights only for a float32 convolution", "store them dense")


def _is_sparse(tensor: TfliteTensor) -> bool:
    return bool(tensor.table and tensor.table.Sparsity())


def _dense(edit: Edit, tensor: TfliteTensor) -> TfliteTensor:
    """The stored axes are the tensor's own, in blocks, followed by the axes within a block."""
    sparsity, shape = tensor.table.Sparsity(), tensor.stored_shape
    count = int(np.prod(shape, dtype=object))
    ceilings.require(edit.file.path, count, ceilings.TENSOR_BYTES // 8, "sparse weights")
    order = list(map(sparsity.TraversalOrder, range(sparsity.TraversalOrderLength())))
    levels = list(map(sparsity.DimMetadata, range(len(order))))
    places = np.zeros((1, 0), "int64")  # a row for each stored element, a column for each level
    for level in levels:
        if level.Format() == _DENSE_FORMAT:
            counts = np.full(len(places), level.DenseSize())
            indices = np.tile(np.arange(level.DenseSize()), len(places))
        else:
            counts = np.diff(_indices(level.ArraySegments(), level.ArraySegmentsType()))
            indices = _indices(level.ArrayIndices(), level.ArrayIndicesType())
        places = np.column_stack([np.repeat(places, counts, 0), indices])
    own = [places[:, order.index(axis)] for axis in range(len(shape))]
    for block in range(sparsity.BlockMapLength()):
        axis, inner = sparsity.BlockMap(block), order.index(len(shape) + block)
        own[axis] = own[axis] * levels[inner].DenseSize() + places[:, inner]
    values = np.zeros(shape, tensor.dtype)
    values[tuple(own)] = np.frombuffer(tensor.data, tensor.dtype)
    dense = edit.constant(values, tensor.dtype)
    dense.scales, dense.zero_points, dense.axis = tensor.scales, tensor.zero_points, tensor.axis
    return dense


def _indices(table: Any, kind: int) -> Any:
    return table.GetVectorAsNumpy(_INDEX_TYPES[kind], table.Offset(4)).astype("int64")
