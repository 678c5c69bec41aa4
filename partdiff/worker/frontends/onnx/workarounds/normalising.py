"""Softmax and normalisations."""

from __future__ import annotations

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)


@workaround("LogSoftmax", engine="relay")
def log_softmax(site: NodeSite) -> Results:
    site.misreads(
        "gives -inf for a value that lies about 100 or more below the largest",
        "subtract the logarithm of the sum",
    )
    add, rank = site.add, len(site.shape())
    axis = site.attrs.get("axis", -1 if site.opset >= 13 else 1) % rank
    axes = [axis] if site.opset >= 13 else list(range(axis, rank))
    lowered = add("Sub", site.input(0), add("ReduceMax", site.input(0), axes=axes))
    return add("Sub", lowered, add("Log", add("ReduceSum", add("Exp", lowered), axes=axes)))


def softmax(site: NodeSite, data: Operand, axis: int, *, to_the_end: bool) -> Operand:
    """Of a tensor with the first input's shape. Before opset 13, it spans all later axes too."""
    add, rank = site.add, len(site.shape())
    axis %= rank
    if axis == rank - 1 or to_the_end == (site.opset < 13):
        return add("Softmax", data, axis=axis)
    if to_the_end:
        flat = add("Softmax", add("Reshape", data, [0] * axis + [-1]), axis=axis)
        return add("Reshape", flat, [0] * axis + [site.size(a) for a in range(axis, rank)])
    order = list(range(rank))
    order[axis], order[-1] = order[-1], order[axis]
    return add(
        "Transpose", add("Softmax", add("Transpose", data, perm=order), axis=rank - 1), perm=order
    )


@workaround("InstanceNormalization", "LRN", "ReduceLogSumExp")
def half_precision(site: NodeSite) -> Results:
    if site.dtype() != "float16":
        return None
    site.misreads("adds up in float16, which large sums overflow", "cast to float32 and back")
    inputs = [
        site.cast(tensor, "float32") if tensor and site.dtype(position) == "float16" else tensor
        for position, tensor in enumerate(site.node.inputs)
    ]
    return site.cast(site.again(*inputs)[0], "float16")


@workaround("LayerNormalization")
def statistics(site: NodeSite) -> Results:
    if site.needed in ([], [0]) or (site.relay and site.dtype() == "float32"):
        return None
    stock = "gives its statistics the type of the data" if site.relay else "gives 0 as statistics"
    site.misreads(stock, "write it out")
    add, data = site.add, site.input(0)
    axes = list(range(len(site.shape())))[site.attrs.get("axis", -1) :]
    data = data if site.dtype() == "float32" else site.cast(data, "float32")
    mean = add("ReduceMean", data, axes=axes)
    centred = add("Sub", data, mean)
    variance = add("ReduceMean", add("Mul", centred, centred), axes=axes)
    epsilon = np.float32(site.attrs.get("epsilon", 1e-5))
    factor = add("Reciprocal", add("Sqrt", add("Add", variance, epsilon)))
    result = add("Mul", centred, factor)
    result = result if site.dtype() == "float32" else site.cast(result, site.dtype())
    result = add("Mul", result, site.input(1))
    return [add("Add", result, site.input(2)) if site.input(2) else result, mean, factor]


@workaround("LayerNormalization", engine="relax")
def broadcast_scale(site: NodeSite) -> Results:
    """TVM normalises over as many axes as the scale has."""
    sizes = site.shape()[site.attrs.get("axis", -1) :]
    given = [position for position in (1, 2) if site.input(position)]
    if None in sizes or all(site.shape(position) == sizes for position in given):
        return None
    is_taken = all(site.shape(position) == sizes[: len(site.shape(1))] for position in given)
    effect = site.misreads if is_taken else site.refuses
    effect("does not broadcast the scale and the bias", "expand them")
    if any(len(site.shape(position)) > len(sizes) for position in given):
        raise NoEquivalentError("they differ along the other axes")
    return site.again(site.input(0), *(site.add("Expand", site.input(at), sizes) for at in given))
