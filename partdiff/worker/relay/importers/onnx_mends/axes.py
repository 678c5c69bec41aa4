"""Operators whose axes TVM misreads, mostly since they moved from an attribute to an input."""

from __future__ import annotations

from typing import Any

from tvm import relay

from partdiff.worker.relay.importers.onnx_mends.call import Call

REDUCTIONS = [
    f"Reduce{kind}"
    for kind in (
        "Sum",
        "Mean",
        "Max",
        "Min",
        "Prod",
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "SumSquare",
    )
]


def reduce(call: Call) -> Any:
    if call.opset < (13 if call.op == "ReduceSum" else 18):
        return call.stock()
    call.mended("axes given as an input")
    data, axes = call.inputs[0], call.values(1)
    if not call.shape() or (not axes and call.attrs.get("noop_with_empty_axes")):
        if call.op in REDUCTIONS[:5]:
            return data
        # Nothing is reduced, but the square, the logarithm or the like still applies.
        return call.stock([relay.expand_dims(data, 0)], 11, axes=[0], keepdims=0)
    return call.stock([data], 11, axes=axes or None)


def split(call: Call) -> Any:
    parts, axis = call.attrs.get("num_outputs"), call.attrs.get("axis", 0)
    size = call.shape()[axis] if parts else None
    if not parts or size is None or size % parts == 0:
        return call.stock()
    call.mended("a last part that is smaller")
    step = -(-size // parts)
    return relay.split(call.inputs[0], [step * part for part in range(1, parts)], axis)


def pad(call: Call) -> Any:
    wraps = call.attrs.get("mode") == b"wrap"
    if call.inputs[3] is None and not wraps:
        return call.stock()
    call.mended("wrapping" if wraps else "axes")
    data, rank, given = call.inputs[0], len(call.shape()), call.values(1)
    pads = [0] * (2 * rank)
    axes = call.values(3) or list(range(rank))
    for index, axis in enumerate(axes):
        pads[axis % rank], pads[axis % rank + rank] = given[index], given[index + len(axes)]
    if not wraps:
        return call.stock([data, relay.const(pads, "int64"), call.inputs[2]])
    for axis, (before, after) in enumerate(zip(pads, pads[rank:])):
        if before or after:
            size = call.size(axis)
            indices = [index % size for index in range(-before, size + after)]
            data = relay.take(data, relay.const(indices, "int64"), axis)
    return data


def shape(call: Call) -> Any:
    sizes, start, end = call.shape(), call.attrs.get("start"), call.attrs.get("end")
    if end != 0 and (None not in sizes or (start, end) == (None, None)):
        return call.stock()
    call.mended("start and end")
    if None not in sizes[start:end]:
        return relay.const(sizes[start:end], "int64")
    axes = list(range(len(sizes)))[start:end]
    return relay.take(relay.shape_of(call.inputs[0], "int64"), relay.const(axes, "int64"), 0)


def unsqueeze(call: Call) -> Any:
    known = isinstance(call.inputs[1], relay.Constant)
    axes = call.values(1) if known else call.attrs.get("axes", ())
    if len(axes) < 2 or min(axes) >= 0:
        return call.stock()
    call.mended("several axes, counted from the end")
    rank = len(call.shape()) + len(axes)
    return call.stock([call.inputs[0]], 11, axes=[axis % rank for axis in axes])


def dft(call: Call) -> Any:
    if call.opset < 20:
        return call.stock()
    call.mended("the axis given as an input")
    return call.stock([call.inputs[0], call.inputs[1]], axis=(call.values(2) or [-2])[0])
