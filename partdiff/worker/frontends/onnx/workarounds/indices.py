"""Operators that pick elements by their indices or by their order."""

from __future__ import annotations

from typing import Any, List

import numpy as np
from onnx import helper

from partdiff.worker.frontends.onnx.workarounds.signs import may_be_negative
from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_FROM_THE_START = "count them from the start"


@workaround("Gather", "GatherElements", engine="relay")
def negative_axis(site: NodeSite) -> Results:
    """TVM looks the axis's size up by the negative number, and gets that of axis 0."""
    axis = site.attrs.get("axis", 0)
    if axis >= 0 or not may_be_negative(site, 1):
        return None
    shape = site.shape()
    if axis == -len(shape) or (shape[axis] is not None and shape[axis] == shape[0]):
        return None
    site.misreads("gets a negative index on a negative axis wrong", "count the axis from the start")
    return site.again(axis=axis + len(shape))


@workaround("GatherND", "ScatterND", engine="relay")
def negative_indices(site: NodeSite) -> Results:
    if not may_be_negative(site, 1):
        return None
    site.misreads("does not count negative indices from the end", _FROM_THE_START)
    first, given = site.attrs.get("batch_dims", 0), site.input(1)
    sizes = np.array([site.size(first + axis) for axis in range(site.size(-1, 1))], "int64")
    if site.is_constant(1):
        return site.again(site.input(0), site.value(1) % sizes, site.input(2))
    is_negative = site.add("Less", given, np.int64(0))
    indices = site.add("Where", is_negative, site.add("Add", given, sizes), given)
    return site.again(site.input(0), indices, site.input(2))


def _shorter_axes(site: NodeSite) -> List[int]:
    """Those on which the indices cover only a part of the data, beside the axis that they index."""
    data, indices = site.shape(), site.shape(1)
    own = site.attrs.get("axis", 0) % len(data)
    sizes = enumerate(zip(data, indices))
    return [
        axis for axis, (whole, part) in sizes if axis != own and whole and part and part < whole
    ]


@workaround("GatherElements", engine="relay")
def partial_gather(site: NodeSite) -> Results:
    axes = _shorter_axes(site)
    if not axes:
        return None
    site.refuses("needs indices as large as the data", "slice the data first")
    ends = [site.size(axis, 1) for axis in axes]
    part = site.add("Slice", site.input(0), starts=[0] * len(axes), ends=ends, axes=axes)
    return site.again(part, site.input(1))


@workaround("Scatter", "ScatterElements")
def partial_scatter(site: NodeSite) -> Results:
    """TVM flattens the axes before its own, and those after it, as if they were whole."""
    own = site.attrs.get("axis", 0) % len(site.shape())
    axes = [
        axis
        for axis in _shorter_axes(site)
        if any(size != 1 for size in site.shape(1)[own + 1 if axis > own else 0 : axis])
    ]
    if not axes:
        return None
    site.misreads("misplaces indices that are smaller than the data", "scatter into that part")
    part, rests = site.input(0), []
    for axis in axes:
        sizes = [site.size(axis, 1), site.size(axis) - site.size(axis, 1)]
        part, rest = site.several(2, "Split", part, axis=axis, split=sizes)
        rests.append(rest)
    (result,) = site.again(part, *site.node.inputs[1:])
    for axis, rest in reversed(list(zip(axes, rests))):
        result = site.add("Concat", result, rest, axis=axis)
    return result


@workaround("Slice", engine="relay")
def computed_start(site: NodeSite) -> Results:
    """Clamping it would add operators to every such model, for a start that few ever have."""
    runs_backwards = site.input(4) and may_be_negative(site, 4)
    is_computed = not all(site.is_constant(at) for at in range(1, 5) if site.input(at))
    if is_computed and (runs_backwards or may_be_negative(site, 1)):
        site.remainder = "does not clamp a start that lies outside the data, in a computed slice"
    return None


@workaround("Slice", engine="relax")
def old_slice(site: NodeSite) -> Results:
    if site.opset >= 10:
        return None
    site.refuses("does not take its bounds as attributes", "write it with Split")
    data, starts = site.input(0), site.attrs["starts"]
    axes = site.attrs.get("axes", range(len(starts)))
    for axis, start, end in zip(axes, starts, site.attrs["ends"]):
        kept = range(site.size(axis))[start:end]
        if not kept:
            raise NoEquivalentError("it is empty")
        sizes = [size for size in (kept.start, len(kept), site.size(axis) - kept.stop) if size]
        if len(sizes) > 1:
            data = site.several(len(sizes), "Split", data, axis=axis, split=sizes)[bool(kept.start)]
    return data


@workaround("EyeLike")
def eye(site: NodeSite) -> Results:
    offset, element = site.attrs.get("k", 0), site.attrs.get("dtype")
    dtype = helper.tensor_dtype_to_np_dtype(element) if element else site.dtype()
    if site.relay and (offset < 0 or site.size(0) + offset > site.size(1)):
        site.misreads("writes past the end of a row, or of its memory", "store it as a constant")
    elif not site.relay and dtype != site.dtype():
        site.refuses("cannot change the type", "store it as a constant")
    else:
        return None
    return site.operand(np.eye(site.size(0), site.size(1), offset, dtype))


@workaround("ReverseSequence")
def reverse_sequence(site: NodeSite) -> Results:
    time, batch = site.attrs.get("time_axis", 0), site.attrs.get("batch_axis", 1)
    if site.relay:
        if {"time_axis", "batch_axis"} <= set(site.attrs):
            return None
        site.refuses("does not know the default axes", "write them out")
        return site.again(time_axis=time, batch_axis=batch)
    site.lacks()
    add, sizes = site.add, [site.size(axis) for axis in range(len(site.shape()))]

    def along(axis: int) -> List[int]:
        return [-1 if each == axis else 1 for each in range(len(sizes))]

    steps = np.arange(sizes[time]).reshape(along(time))
    lengths = add("Reshape", site.input(1), along(batch))
    indices = add("Where", add("Less", steps, lengths), add("Sub", lengths, steps + 1), steps)
    return add("GatherElements", site.input(0), add("Expand", indices, sizes), axis=time)


@workaround("TopK", engine="relay")
def smallest(site: NodeSite) -> Results:
    if site.attrs.get("largest", 1) or len(site.shape()) < 2 or site.dtype().kind == "u":
        return None
    site.refuses("fails on largest=0", "take the largest of the negated values")
    values, indices = site.again(site.add("Neg", site.input(0)), site.input(1), largest=None)
    return [values and site.add("Neg", values), indices]


@workaround("ArgMax", "ArgMin")
def narrow_integers(site: NodeSite) -> Results:
    """A mask of zeros is such a row."""
    is_narrow = site.dtype().kind in "iu" and site.dtype().itemsize < 4
    if not is_narrow or site.attrs.get("select_last_index"):
        return None
    site.misreads("gives -1 where every value is at the end of its type's range", "cast to int32")
    return site.again(site.cast(site.input(0), "int32"))


@workaround("Unique", engine="relax")
def unique(site: NodeSite) -> Results:
    if "axis" in site.attrs or 2 not in site.needed or len(site.shape()) == 1:
        return None
    site.misreads("does not flatten the inverse indices", "flatten the data first")
    return site.again(site.add("Reshape", site.input(0), [-1]))


@workaround("Range", engine="relay")
def fractional_range(site: NodeSite) -> Results:
    if site.dtype().kind != "f" or all(map(site.is_constant, range(3))):
        return None
    if all(_is_whole(site, position) for position in range(3)):
        return None
    site.misreads("counts the steps between rounded bounds", "scale a range of whole numbers")
    add, (start, limit, step) = site.add, site.node.inputs
    count = site.cast(add("Ceil", add("Div", add("Sub", limit, start), step)), "int64")
    numbers = site.cast(add("Range", np.int64(0), count, np.int64(1)), site.dtype())
    return add("Add", start, add("Mul", numbers, step))


def _is_whole(site: NodeSite, position: int) -> bool:
    """Exporters cast a size to float for a range."""
    if site.is_constant(position):
        return bool(site.value(position) % 1 == 0)
    tensor: Operand = site.input(position)
    producer: Any = tensor and tensor.producer()
    is_cast = producer is not None and producer.op_type == "Cast"
    return is_cast and site.facts.is_integer(producer.inputs[0].name)
