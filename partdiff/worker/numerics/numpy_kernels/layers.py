"""Convolutions, matrix products and pools. Windows are computed with the channels last."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterator, Sequence, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels.table import kernel, require

CONV = (
    "strides padding dilation groups channels kernel_size "
    "data_layout kernel_layout out_layout out_dtype"
)
_POOL = "pool_size strides padding dilation layout out_layout ceil_mode count_include_pad"


def _arranged(array: Array, layout: str, wanted: str) -> Any:
    require(sorted(layout) == sorted(wanted))
    return array.transpose([layout.index(axis) for axis in wanted])


def _channels_last(node: Node) -> str:
    require(node.attrs.get("out_layout") in ("", node.layout))
    return "N" + "DHW"[5 - len(node.layout) :] + "C"


def _for_sums(array: Array) -> Any:
    """BLAS has no integers, and a float64 holds their sums exactly."""
    require(array.dtype != np.int64)
    return array if array.dtype == np.float32 else array.astype(np.float64)


def _taps(node: Node, data: Array, size: Sequence[int], filler: float) -> Iterator[Tuple[Any, Any]]:
    """Each position in the window, with what it sees as the window slides."""
    padding, rank = node.attrs["padding"], len(size)
    require(len(padding) == 2 * rank)
    widths = [(0, 0), *zip(padding[:rank], padding[rank:]), (0, 0)]
    data = np.ascontiguousarray(data)
    data = np.pad(data, widths, constant_values=filler) if any(padding) else data
    for tap in np.ndindex(*size):
        steps = zip(tap, size, data.shape[1:], node.attrs["dilation"], node.attrs["strides"])
        window = [slice(t * d, n - (k - 1 - t) * d, s) for t, k, n, d, s in steps]
        yield tap, data[(slice(None), *window)]


@kernel("conv1d conv2d conv3d", CONV)
def convolve(node: Node, data: Array, weight: Array) -> Any:
    layout, groups = _channels_last(node), node.attrs["groups"]
    data = _for_sums(_arranged(data, node.layout, layout))
    weight = _for_sums(_arranged(weight, node.attrs["kernel_layout"], layout[1:-1] + "OI"))
    size = weight.shape[:-2]
    # Relay also takes a depthwise kernel as channels by multiplier, which this reshape covers.
    weight = weight.reshape(*size, groups, -1, data.shape[-1] // groups)
    products = (_tapped(seen, weight[tap]) for tap, seen in _taps(node, data, size, 0))
    return _arranged(functools.reduce(operator.iadd, products), layout, node.layout)


def _tapped(seen: Array, weight: Array) -> Any:
    """The weights are groups by outputs by inputs."""
    if weight.shape[1:] == (1, 1):
        return seen * weight.ravel()
    if weight.itemsize not in weight.strides[1:]:  # BLAS takes either order, but no gaps
        weight = np.ascontiguousarray(weight)
    rows = seen.reshape(-1, len(weight), weight.shape[-1]).swapaxes(0, 1)
    return (rows @ weight.swapaxes(1, 2)).swapaxes(0, 1).reshape(*seen.shape[:-1], -1)


@kernel("dense matmul batch_matmul", "units out_dtype transpose_a transpose_b")
def multiply_matrices(node: Node, left: Array, right: Array) -> Any:
    if node.attrs.get("transpose_a"):
        left = left.swapaxes(-1, -2)
    if node.attrs.get("transpose_b", ops.bare(node.op) == "dense"):
        right = right.swapaxes(-1, -2)
    return _for_sums(left) @ _for_sums(right)


@kernel("max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d", _POOL)
def _pool(node: Node, data: Array) -> Any:
    require(data.dtype.kind == "f" and not node.attrs["ceil_mode"])
    layout = _channels_last(node)
    data = _arranged(data, node.layout, layout)

    def fold(combine: Any, array: Array, filler: float) -> Any:
        taps = _taps(node, array, node.attrs["pool_size"], filler)
        return functools.reduce(combine, (seen for _, seen in taps))

    if ops.family(node) == "max_pool":
        return _arranged(fold(np.maximum, data, np.finfo(data.dtype).min), layout, node.layout)
    require(set(node.attrs["dilation"]) == {1})
    counts = fold(np.add, np.ones_like(data[:1, ..., :1]), node.attrs["count_include_pad"])
    means = fold(np.add, data.astype(np.float64), 0) / np.maximum(counts, 1)
    return _arranged(means, layout, node.layout)


@kernel("global_avg_pool2d global_max_pool2d", "layout out_layout")
def _global_pool(node: Node, data: Array) -> Any:
    require(data.dtype.kind == "f" and sorted(node.layout) == sorted(_channels_last(node)))
    reduce = np.max if ops.family(node) == "max_pool" else np.mean
    return reduce(data.astype(np.float64), tuple(map(node.layout.index, "HW")), keepdims=True)
