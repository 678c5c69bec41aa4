"""Operators that only rearrange, cut or pad."""

from __future__ import annotations

from typing import Any

import numpy as np

from partdiff.snapshot import Node
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels.table import kernel, require


@kernel(
    "reshape squeeze expand_dims batch_flatten flatten copy annotation.stop_fusion",
    "newshape allowzero axis num_newaxis",
)
def _reshape(node: Node, data: Array, *_: Any) -> Any:
    return data.reshape([-1 if size is None else size for size in node.type.shape])


@kernel("dropout", "rate")
def _dropout(_: Node, data: Array) -> Any:
    return [data, data]  # nothing reads the mask


@kernel("transpose permute_dims", "axes")
def _transpose(node: Node, data: Array) -> Any:
    return data.transpose(node.attrs["axes"])


@kernel("layout_transform", "src_layout dst_layout")
def _layout_transform(node: Node, data: Array) -> Any:
    source, target = node.attrs["src_layout"], node.attrs["dst_layout"]
    require(source.isalpha() and sorted(source) == sorted(target))
    return data.transpose([source.index(axis) for axis in target])


@kernel("concatenate concat", "axis")
def _concatenate(node: Node, *arrays: Any) -> Any:
    return np.concatenate(arrays, node.attrs["axis"])


@kernel("split", "axis indices_or_sections")
def _split(node: Node, data: Array) -> Any:
    return list(np.split(data, node.attrs["indices_or_sections"], node.attrs["axis"]))


@kernel("strided_slice", "axes begin end strides slice_mode assume_inbound")
def _strided_slice(node: Node, data: Array, *given: Any) -> Any:
    require(node.attrs.get("slice_mode", "end") == "end")
    names = "axes", "begin", "end", "strides"
    axes, begin, end, strides = given or [node.attrs[name] for name in names]
    window = [slice(None)] * data.ndim
    for at, axis in enumerate(range(len(begin)) if axes is None else axes):
        require(strides[at] > 0)
        window[axis] = slice(begin[at], end[at], strides[at])
    return data[tuple(window)]


@kernel("take", "axis batch_dims mode")
def _take(node: Node, data: Array, indices: Array) -> Any:
    """Each mode treats an index outside the table in its own way, so those are left to TVM."""
    require(not node.attrs.get("batch_dims") and indices.min(initial=0) >= 0)
    return np.take(data, indices, node.attrs["axis"])


@kernel("pad", "pad_width pad_mode pad_value")
def _pad(node: Node, data: Array, *value: Any) -> Any:
    require(node.attrs["pad_mode"] == "constant")
    filler = value[0] if value else float(node.attrs["pad_value"])
    widths = np.reshape(node.attrs["pad_width"], (data.ndim, 2))
    return np.pad(data, widths, constant_values=filler)


@kernel("unique", "sorted return_counts")
def _unique(node: Node, data: Array) -> Any:
    """Relay's, whose results are padded to the data's length. LLVM aborts on TVM's own kernel."""
    require(node.op == "unique")
    values, firsts, inverse, counts = np.unique(
        data, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.arange(len(values)) if node.attrs.get("sorted") else np.argsort(firsts)
    rest = (0, len(data) - len(values))
    values, firsts, counts = (np.pad(each[order], rest) for each in (values, firsts, counts))
    results = [values, firsts, np.argsort(order)[inverse], np.array([len(order)]), counts]
    return results[: len(node.outputs)]
