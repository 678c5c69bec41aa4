"""Operators whose axes TVM misreads, mostly since they moved from an attribute to an input."""

from __future__ import annotations

from typing import Any, List

import numpy as np

from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.onnx.workarounds.site import NodeSite, Results, workaround

_PLAIN = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceLogSumExp")
_OF_SUMS = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSumSquare")
_POOLS = {"ReduceMean": "GlobalAveragePool", "ReduceMax": "GlobalMaxPool"}


@workaround(*_PLAIN, engine="relay")
def reduction(site: NodeSite) -> Results:
    data, keep = site.input(0), site.attrs.get("keepdims", 1)
    if site.facts.shape(name_of(data)) == [] and (keep or site.attrs.get("noop_with_empty_axes")):
        site.misreads("makes a vector of a scalar", "pass the scalar on")
        return data
    if not site.input(1) or not site.is_constant(1):
        return None
    axes = site.values(1)
    if not axes and not site.attrs.get("noop_with_empty_axes"):
        site.refuses("fails on an empty list of axes", "leave the axes out")
        return site.again(data)
    if len(axes) < 2:
        return None
    site.misreads("reduces over the first of its axes only", "reduce over one axis at a time")
    shape = site.shape()
    if keep and all(shape[axis] == 1 for axis in axes[1:]):
        return None
    axes = sorted(axis % len(shape) for axis in axes)
    if len(axes) == len(shape):
        site.misreads("reduces over the first of all axes only", "leave the axes out")
        return site.again(data, noop_with_empty_axes=None)
    pools = site.op in _POOLS and site.dtype().kind == "f" and len(shape) <= 5
    if pools and axes == list(range(2, len(shape))):
        site.misreads("reduces over the first spatial axis only", f"use {_POOLS[site.op]}")
        pooled = site.add(_POOLS[site.op], data)
        return pooled if keep else site.add("Squeeze", pooled, axes=axes)
    if site.op == "ReduceMean" and site.dtype().kind in "iu":  # each step would round
        count = int(np.prod([site.size(axis) for axis in axes]))
        return site.add("Div", site.add("ReduceSum", data, axes=axes, keepdims=keep), count)
    for axis in reversed(axes):
        data = site.add(site.op, data, axes=[axis], keepdims=keep)
    return data


@workaround("ReduceMax", "ReduceMin", engine="relax")
def of_booleans(site: NodeSite) -> Results:
    if site.dtype() != "bool":
        return None
    site.refuses("cannot compile it for booleans", "cast to uint8 and back")
    return site.cast(site.again(site.cast(site.input(0), "uint8"), site.input(1))[0], "bool")


@workaround(*_OF_SUMS)
def reduction_of_sums(site: NodeSite) -> Results:
    data, noop = site.input(0), site.attrs.get("noop_with_empty_axes")
    cure = "write it with ReduceSum"
    if site.relay and len(site.node.inputs) > 1:
        site.refuses("does not take its axes as an input", cure)
    elif site.relay and site.attrs.get("keepdims", 1) and site.shape() == []:
        site.misreads("makes a vector of a scalar", cure)
    elif noop and not site.values(1):
        site.misreads("gets noop_with_empty_axes wrong", cure)
    else:
        return None
    if site.op != "ReduceLogSum":
        data = site.add("Abs", data) if site.op == "ReduceL1" else site.add("Mul", data, data)
    if site.values(1) or not noop:
        axes, keep = site.values(1) or None, site.attrs.get("keepdims")
        data = site.add("ReduceSum", data, axes=axes, keepdims=keep)
    last = {"ReduceL2": "Sqrt", "ReduceLogSum": "Log"}.get(site.op)
    return site.add(last, data) if last else data


@workaround("Split", engine="relay")
def split(site: NodeSite) -> Results:
    parts = site.attrs.get("num_outputs")
    size = site.size(site.attrs.get("axis", 0)) if parts else 0
    if not parts or size % parts == 0:
        return None
    site.refuses("needs parts of one size", "list the sizes")
    step = -(-size // parts)
    sizes = [step] * (parts - 1) + [size - step * (parts - 1)]
    return site.again(site.input(0), sizes, num_outputs=None)


@workaround("Split", engine="relay")
def empty_part(site: NodeSite) -> Results:
    sizes = site.attrs.get("split") or site.values(1)
    if 0 not in sizes:
        return None
    site.refuses("fails on a part of size 0", "write it with Slice")
    ends, axes = np.cumsum(sizes), [site.attrs.get("axis", 0)]
    return [
        site.add("Slice", site.input(0), starts=[end - size], ends=[end], axes=axes)
        for size, end in zip(sizes, ends)
    ]


@workaround("SplitToSequence")
def chunks(site: NodeSite) -> Results:
    if not site.input(1) or site.shape(1):
        return None
    size, (step,) = site.size(site.attrs.get("axis", 0)), site.values(1)
    sizes = [min(step, size - start) for start in range(0, size, step)]
    if len(sizes) == 1 or (step * step == size if site.relay else -(-size // len(sizes)) == step):
        return None
    fails = site.relay and size % step
    (site.refuses if fails else site.misreads)("gets the size of a part wrong", "use Split")
    parts = site.several(
        len(sizes), "Split", site.input(0), axis=site.attrs.get("axis"), split=sizes
    )
    return site.add("SequenceConstruct", *parts)


@workaround("Pad")
def pad(site: NodeSite) -> Results:
    mode = site.attrs.get("mode", "constant")
    if site.opset < 11:
        return None
    if site.relay and mode == "wrap":
        site.refuses("lacks the mode 'wrap'", "gather the elements")
        return _gathered(site, mode)
    if site.relay and site.input(3):
        whole = site.size(0, 1) == 2 * len(site.shape())
        (site.misreads if whole else site.refuses)("ignores its axes", "give pads for all axes")
        pads = _pads(site)
        if pads != site.values(1) or (site.input(2) and site.values(2) != [0]):
            return site.add("Pad", site.input(0), pads, site.input(2), mode=mode)
    if mode != "constant" and site.is_constant(1) and min(site.values(1), default=0) < 0:
        site.misreads("pads before it crops", "gather the elements")
        return _gathered(site, mode, unless_equal=True)
    return None


def _pads(site: NodeSite) -> List[int]:
    rank, given = len(site.shape()), site.values(1)
    pads, axes = [0] * (2 * rank), site.values(3) or list(range(rank))
    for index, axis in enumerate(axes):
        pads[axis % rank], pads[axis % rank + rank] = given[index], given[index + len(axes)]
    return pads


def _gathered(site: NodeSite, mode: Any, *, unless_equal: bool = False) -> Results:
    data, pads, differs = site.input(0), _pads(site), False
    for axis, (before, after) in enumerate(zip(pads, pads[len(pads) // 2 :])):
        if before or after:
            whole, widths = np.arange(site.size(axis)), (max(before, 0), max(after, 0))
            start, cut = max(-before, 0), max(-after, 0)
            indices = np.pad(whole[start : len(whole) - cut], widths, mode)
            late = np.pad(whole, widths, mode)[start:][: len(indices)]
            differs |= not np.array_equal(indices, late)
            data = site.add("Gather", data, indices, axis=axis)
    return data if differs or not unless_equal else None


@workaround("Shape", engine="relay")
def shape(site: NodeSite) -> Results:
    start, end = site.attrs.get("start", 0), site.attrs.get("end")
    sizes = site.shape()
    if sizes[start:end] == sizes or (end != 0 and None not in sizes):
        return None
    site.misreads("ignores its start and end", "slice the whole shape")
    if None not in sizes[start:end]:
        return site.operand(np.array(sizes[start:end], "int64"))
    whole = site.add("Shape", site.input(0))
    return site.add("Gather", whole, list(range(len(sizes)))[start:end])


@workaround("Unsqueeze", engine="relay")
def unsqueeze(site: NodeSite) -> Results:
    axes = site.attrs.get("axes") or site.values(1)
    if len(axes) < 2 or min(axes) >= 0:
        return None
    rank, stock, fails = len(site.shape()) + len(axes), list(site.shape()), False
    for step, axis in enumerate(sorted(axes)):
        of_input = step == 0 and site.facts.is_input(name_of(site.input(0)))
        place = axis if axis >= 0 else axis + (rank if of_input else len(stock) + 1)
        fails |= not 0 <= place <= len(stock)
        stock.insert(place, 1)
    axes, right = sorted(axis % rank for axis in axes), list(site.shape())
    for axis in axes:
        right.insert(axis, 1)
    if stock == right and not fails:
        return None
    effect = site.refuses if fails else site.misreads
    effect("misplaces several axes that count from the end", "count them from the start")
    return site.add("Unsqueeze", site.input(0), axes=axes)


@workaround("DFT", engine="relay")
def dft(site: NodeSite) -> Results:
    if site.attrs.get("inverse") and site.attrs.get("onesided"):
        site.remainder = "lacks the inverse of a one-sided transform"
    if site.opset < 20:
        return None
    site.misreads("always transforms axis 1", "transpose the axis there and back")
    order = list(range(len(site.shape())))
    axis = (site.values(2) or [-2])[0] % len(order)
    if axis == 1:
        return None
    order[1], order[axis] = axis, 1
    (result,) = site.again(
        site.add("Transpose", site.input(0), perm=order), site.input(1), np.int64(1)
    )
    return site.add("Transpose", result, perm=order)


@workaround("CumSum", engine="relay")
def cumulative_sum(site: NodeSite) -> Results:
    if site.shape(1) != [1]:
        return None
    site.refuses("cannot read a vector of one element as the axis", "give it as a scalar")
    return site.again(site.input(0), site.value(1).reshape(()))


@workaround("MatMul", "MatMulInteger", "QLinearMatMul", engine="relay")
def vector_product(site: NodeSite) -> Results:
    second = 3 if site.op == "QLinearMatMul" else 1
    ranks = len(site.shape()), len(site.shape(second))
    if min(ranks) > 1 or max(ranks) < (4 if site.op == "MatMul" else 3):
        return None
    site.refuses("fails on a vector and a batch of matrices", "make the vector a matrix")
    inputs, is_first = list(site.node.inputs), ranks[0] == 1
    position = 0 if is_first else second
    inputs[position] = site.add("Unsqueeze", inputs[position], axes=[0 if is_first else 1])
    return site.add("Squeeze", site.again(*inputs)[0], axes=[max(ranks) - (2 if is_first else 1)])
