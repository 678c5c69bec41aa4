"""Arithmetic, activations, normalisation and reductions."""

from __future__ import annotations

import math
from typing import Any, Dict

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels.table import Function, along, kernel, require

_ANY_TYPE: Dict[str, Function] = {
    **{
        name: getattr(np, name)
        for name in "add subtract multiply maximum minimum negative abs where equal not_equal "  # noqa: SIM905
        "less less_equal greater greater_equal logical_and logical_or logical_not "
        "isnan isinf isfinite".split()
    },
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
}
_FLOATS_ONLY: Dict[str, Function] = {
    **{
        name: getattr(np, name)
        for name in ("divide", "power", "exp", "log", "sqrt", "tanh", "floor", "ceil")
    },
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
_REDUCTIONS: Dict[str, Function] = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}

_ERF_POINTS = np.linspace(0, 6, 769)
_ERF_SLOPES = 2 / math.sqrt(math.pi) * np.exp(-(_ERF_POINTS**2))
_ERF_SERIES = (
    np.array(list(map(math.erf, _ERF_POINTS))),
    _ERF_SLOPES,
    _ERF_SLOPES * -_ERF_POINTS,
    _ERF_SLOPES * (2 * _ERF_POINTS**2 - 1) / 3,
)


@kernel(" ".join([*_ANY_TYPE, *_FLOATS_ONLY]))
def _plain(node: Node, *arrays: Any) -> Any:
    name = ops.bare(node.op)
    require(name in _ANY_TYPE or all(array.dtype.kind == "f" for array in arrays))
    return (_ANY_TYPE.get(name) or _FLOATS_ONLY[name])(*arrays)


@kernel("erf")
def _erf(_: Node, data: Array) -> Any:
    """numpy has none. This is Taylor's series at the nearest of some points, right to 1e-9.

    For more elements, compiling TVM's is quicker.
    """
    require(data.dtype in (np.float16, np.float32) and data.size <= 1 << 18)
    size = np.minimum(np.abs(data, dtype=np.float64), _ERF_POINTS[-1])
    nearest = np.rint(np.nan_to_num(size) / _ERF_POINTS[1]).astype(np.intp)
    step = size - _ERF_POINTS[nearest]
    total = _ERF_SERIES[-1][nearest]
    for coefficients in reversed(_ERF_SERIES[:-1]):
        total = total * step + coefficients[nearest]
    return np.copysign(total, data)


@kernel("cast astype", "dtype")
def _cast(_: Node, data: Array) -> Any:
    return data


@kernel("clip", "a_min a_max")
def _clip(node: Node, data: Array, *bounds: Any) -> Any:
    low, high = map(float, bounds or (node.attrs["a_min"], node.attrs["a_max"]))
    return np.maximum(np.minimum(data, high), low)


@kernel("leaky_relu leakyrelu", "alpha")
def _leaky_relu(node: Node, data: Array) -> Any:
    return np.where(data > 0, data, data * node.attrs["alpha"])


@kernel("prelu", "axis")
def _prelu(node: Node, data: Array, slope: Array) -> Any:
    return np.where(data > 0, data, data * along(slope, node.attrs["axis"], data.ndim))


@kernel("bias_add", "axis")
def _bias_add(node: Node, data: Array, bias: Array) -> Any:
    return data + along(bias, node.attrs["axis"], data.ndim)


@kernel("batch_norm", "axis epsilon center scale momentum training")
def _batch_norm(node: Node, data: Array, *vectors: Any) -> Any:
    attrs = node.attrs
    require(not attrs.get("training") and attrs["center"] and attrs["scale"])
    gamma, beta, mean, variance = (along(each, attrs["axis"], data.ndim) for each in vectors)
    return [(data - mean) * (gamma / np.sqrt(variance + attrs["epsilon"])) + beta, *vectors[2:]]


@kernel("softmax", "axis")
def _softmax(node: Node, data: Array) -> Any:
    powers = np.exp(data - data.max(node.attrs["axis"], keepdims=True))
    return powers / powers.sum(node.attrs["axis"], keepdims=True)


@kernel(" ".join(_REDUCTIONS), "axis keepdims exclude")
def _reduce(node: Node, data: Array) -> Any:
    axes = node.attrs["axis"]
    require(data.dtype.kind == "f" and axes != [] and not node.attrs.get("exclude"))
    return _REDUCTIONS[ops.bare(node.op)](
        data.astype(np.float64),
        None if axes is None else tuple(axes),
        keepdims=bool(node.attrs["keepdims"]),
    )
