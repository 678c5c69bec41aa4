"""The shapes that PyXIR infers for operators that it never offloads.

They are not always Relay's. Later checks read them, and some make PyXIR raise.
"""

from __future__ import annotations

import itertools
import math
from typing import List, Sequence

from partdiff.engines.relay.rewrites import pin_batch
from partdiff.snapshot import Node, Tensor
from partdiff.worker.dpu.layers import BATCH, PyxirError, Shape
from partdiff.worker.dpu.targets import OLDEST

_LIKE_INPUT = ("exp", "log", "rsqrt", "sqrt", "sigmoid", "nn.softmax", "ones_like", "zeros_like")
_BROADCASTING = ("subtract", "greater", "where")
_TO_THE_END = 2**31 - 1


def static(node: Node, tensor: Tensor) -> Shape:
    if None in tensor.shape:
        raise PyxirError(
            AttributeError,
            node,
            f"PyXIR cannot read the symbolic shape {tensor}. Give every input a fixed shape, and "
            "cut the model above any operator whose shape depends on the data.",
            pin_batch.REWRITE.step(),
        )
    return [size for size in tensor.shape if size is not None]


def broadcast(node: Node, shapes: Sequence[Shape]) -> Shape:
    result = []
    for column in itertools.zip_longest(*map(reversed, shapes)):
        sizes = {size for size in column if size is not None}
        if len(sizes - {1}) > 1:
            raise mismatch(ValueError, node, shapes)
        result.append(max(sizes))
    return result[::-1]


def mismatch(kind: type[Exception], node: Node, shapes: Sequence[Shape]) -> PyxirError:
    return PyxirError(
        kind,
        node,
        f"PyXIR infers shapes for itself, and has {' and '.join(map(str, shapes))} for what this "
        f"{node.op} reads, which does not fit (-1 is the batch). It goes wrong on a batch above "
        "1, and in 0.3.1 below an NHWC transposed convolution. Avoid those, or cut the model "
        "above this operator.",
    )


def host_shapes(node: Node, inputs: Sequence[Shape], version: str) -> List[Shape]:
    """One shape for each output."""
    data = list(inputs[0]) if inputs else []
    if node.op == "split":
        return _split(node, data)
    if node.op in _LIKE_INPUT:
        return [data]
    if node.op in _BROADCASTING:
        return [broadcast(node, inputs)]
    if node.op == "reshape":
        return [_reshape(node, data, version)]
    if node.op == "strided_slice":
        return [(_slice_0_3_1 if version == OLDEST else _slice)(node, data)]
    if node.op == "take":
        return [_take(node, data, inputs[1])]
    if node.op == "nn.batch_flatten":
        return [[data[0], math.prod(data[1:])]]
    if node.op == "nn.dense":
        return [[data[0], inputs[1][0]]]
    if node.op == "squeeze":
        axes = node.attrs["axis"]
        return [[n for i, n in enumerate(data) if (n != 1 if axes is None else i not in axes)]]
    if node.op == "expand_dims":
        axis = node.attrs["axis"] % (len(data) + 1)
        return [data[:axis] + [1] * node.attrs["num_newaxis"] + data[axis:]]
    return [static(node, output) for output in node.outputs]


def _reshape(node: Node, data: Shape, version: str) -> Shape:
    asked = node.attrs["newshape"]
    if min(asked, default=0) < -1 or 0 in asked[len(data) :]:
        shape = static(node, node.type)
    elif version == OLDEST:
        shape = _resolve_0_3_1(asked, data)
    else:
        shape = [size or data[index] for index, size in enumerate(asked)]
        if -1 in shape:
            shape[shape.index(-1)] = abs(math.prod(data)) // abs(math.prod(shape))
    before, after = math.prod(data), math.prod(shape)
    if data[:1] == [BATCH] and (not after or before % after == 0):
        return [BATCH, *shape[1:]]
    if data[:1] != [BATCH] and before == after:
        return shape
    if data == [BATCH]:
        raise PyxirError(
            AssertionError,
            node,
            "PyXIR takes a tensor that was flattened to one dimension for a bare batch, and then "
            "cannot reshape it back. TVM imports ONNX's PRelu that way. Avoid the flattening; for "
            "PRelu, use LeakyRelu or Relu(x) - slope * Relu(-x).",
        )
    raise mismatch(AssertionError, node, [data])


def _resolve_0_3_1(asked: Shape, data: Shape) -> Shape:
    """It fills in a -1 from the dimensions at and after its place, not from the total."""
    shape = []
    for index, size in enumerate(asked):
        place = index - (asked[0] == 1)
        if size == 0:
            size = data[place]
        elif size == -1 and index == 0 and (data[:1] == [BATCH] or len(data) == 1):
            size = data[0]
        elif size == -1:
            size = int(math.prod(data[place:]) / (math.prod(asked[index + 1 :]) or 1))
        shape.append(size)
    return shape


def _split(node: Node, data: Shape) -> List[Shape]:
    axis, cuts = node.attrs["axis"] % len(data), node.attrs["indices_or_sections"]
    if isinstance(cuts, int):
        if data[axis] % cuts:
            raise mismatch(ValueError, node, [data])
        sizes = [data[axis] // cuts] * cuts
    else:
        sizes = [end - start for start, end in zip([0, *cuts], [*cuts, data[axis]])]
    return [[*data[:axis], size, *data[axis + 1 :]] for size in sizes]


def _take(node: Node, data: Shape, indices: Shape) -> Shape:
    axis = node.attrs["axis"]
    if axis is None:
        raise PyxirError(
            TypeError, node, "PyXIR cannot translate a take without an axis. Give one."
        )
    if any(size > data[axis] for size in indices):
        raise PyxirError(
            AssertionError,
            node,
            "PyXIR cannot translate a take along the batch, or of more indices than the axis has. "
            "Cut the model above or below it.",
        )
    return data[:axis] + indices + data[axis + 1 :]


def _slice(node: Node, data: Shape) -> Shape:
    begin, end, axes = node.attrs["begin"], node.attrs["end"], node.attrs.get("axes")
    if axes is None:
        _require_every_axis(node, data)
    shape = list(data)
    for axis, start, stop, step in zip(axes or range(len(data)), begin, end, _steps(node)):
        if node.attrs["slice_mode"] == "end":
            shape[axis] = math.ceil((min(stop, data[axis]) - start) / step)
        else:
            shape[axis] = data[axis] - start if stop < 0 else min(stop, data[axis] - start)
    return shape


def _slice_0_3_1(node: Node, data: Shape) -> Shape:
    _require_every_axis(node, data)
    if node.attrs["slice_mode"] != "end":
        advice = "PyXIR 0.3.1 cannot translate a slice that is given by its size. Give its end."
        raise PyxirError(ValueError, node, advice)
    whole = static(node, node.inputs[0].type)
    ends = [size if stop == _TO_THE_END else stop for stop, size in zip(node.attrs["end"], whole)]
    return [int((e - b) / s) for b, e, s in zip(node.attrs["begin"], ends, _steps(node))]


def _steps(node: Node) -> Shape:
    steps = node.attrs["strides"]
    return steps * len(node.attrs["begin"]) if len(steps) == 1 else steps


def _require_every_axis(node: Node, data: Shape) -> None:
    if len(node.attrs["begin"]) != len(data):
        advice = "PyXIR cannot translate a slice that leaves out axes. Give bounds for every axis."
        raise PyxirError(AssertionError, node, advice)
