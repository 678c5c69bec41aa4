"""Quantised operators. They round once, so TVM's fixed-point result may be one step away."""

from __future__ import annotations

from typing import Any

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels import layers
from partdiff.worker.numerics.numpy_kernels.table import along, kernel, require


def _real(data: Array, scale: Array, zero: Array, axis: int) -> Any:
    return (data.astype(np.float64) - along(zero, axis, data.ndim)) * along(scale, axis, data.ndim)


def _rounded(node: Node, real: Array, scale: Array, zero: Array, axis: int) -> Any:
    limits = np.iinfo(node.type.dtype)
    steps = np.floor(real / along(scale, axis, real.ndim) + 0.5) + along(zero, axis, real.ndim)
    return np.clip(steps, limits.min, limits.max)


@kernel("qnn.dequantize dequantize", "axis out_dtype")
def _dequantize(node: Node, data: Array, scale: Array, zero: Array) -> Any:
    return _real(data, scale, zero, node.attrs["axis"])


@kernel("qnn.quantize quantize", "axis out_dtype")
def _quantize(node: Node, data: Array, scale: Array, zero: Array) -> Any:
    return _rounded(node, data.astype(np.float64), scale, zero, node.attrs["axis"])


@kernel("qnn.requantize", "axis out_dtype rounding compute_dtype")
def _requantize(node: Node, data: Array, scale: Array, zero: Array, *output: Any) -> Any:
    axis = node.attrs["axis"]
    return _rounded(node, _real(data, scale, zero, axis), output[0], output[1], axis)


@kernel("qnn.conv2d qnn.dense", layers.CONV + " units")
def _layer(
    node: Node, data: Array, weight: Array, data_zero: Any, weight_zero: Any, *_: Any
) -> Any:
    require(data_zero.size == 1 and np.ptp(weight_zero) == 0)
    layer = layers.convolve if ops.family(node) == "conv" else layers.multiply_matrices
    shifted = (
        x.astype(np.float64) - z.flat[0] for x, z in ((data, data_zero), (weight, weight_zero))
    )
    return layer(node, *shifted)
