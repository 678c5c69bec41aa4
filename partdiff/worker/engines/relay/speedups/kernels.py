"""Operators for which numpy gives the very bits that TVM's compiled kernel would.

They move data or round once, as IEEE 754 lays down. Sums and transcendental functions do not
belong here. Each raises on a call that it does not know or that TVM would refuse.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional

import numpy as np

from partdiff.worker.engines.relay.speedups.dataflow import UnknownError

Attrs = Dict[str, Any]

FLOATS = ("float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
DTYPES = ("bool", *FLOATS, *INTEGERS)


def run(op: str, attrs: Attrs, arrays: List[Any]) -> Optional[Any]:
    """The result, which may be a view of an operand; None if TVM must compute it."""
    if op not in KERNELS or not all(array.size for array in arrays):
        return None
    try:
        with np.errstate(all="raise"):
            return np.asarray(KERNELS[op](attrs, *arrays))
    except (UnknownError, ArithmeticError, ValueError, IndexError, TypeError):
        return None


def _require(condition: Any) -> None:
    if not condition:
        raise UnknownError


def _arithmetic(function: Callable[..., Any], integers: bool = False) -> Callable[..., Any]:
    def kernel(_: Attrs, *arrays: Any) -> Any:
        (dtype,) = {array.dtype.name for array in arrays}
        if dtype in FLOATS:
            result = function(*arrays)
            _require(not np.isnan(np.min(result)))  # a NaN's sign and payload are not laid down
            return result
        _require(integers and dtype in INTEGERS)  # LLVM may assume that nothing overflows
        exact = function(*(array.astype(np.float64) for array in arrays))
        _require(_fits(exact, dtype) and all(_fits(array, "int32") for array in (exact, *arrays)))
        return function(*arrays)

    return kernel


def _on_integers(function: Callable[..., Any]) -> Callable[..., Any]:
    """Importers work out sizes with these. On floats they would have NaN and -0.0 to match."""

    def kernel(_: Attrs, first: Any, second: Any) -> Any:
        _require(first.dtype == second.dtype and first.dtype.name in INTEGERS)
        return function(first, second)

    return kernel


def _where(_: Attrs, condition: Any, chosen: Any, other: Any) -> Any:
    _require(condition.dtype.name == "bool" and chosen.dtype == other.dtype)
    return np.where(condition, chosen, other)


def _fits(array: Any, dtype: str) -> bool:
    limits = np.iinfo(dtype)
    return bool(limits.min <= int(np.min(array)) and int(np.max(array)) <= limits.max)


def _cast(attrs: Attrs, data: Any) -> Any:
    source, target = data.dtype.name, attrs["dtype"]
    if source in FLOATS and target in INTEGERS:
        _require(not data.any())  # zero points; other values could round or overflow
    elif source in FLOATS:
        _require(target in FLOATS and not np.isnan(data.min()))
    else:
        _require(source in INTEGERS and (target in FLOATS or target in INTEGERS))
        _require(target in FLOATS or _fits(data, target))
    return data.astype(target)


def _full(attrs: Attrs, value: Any) -> Any:
    _require(value.ndim == 0 and attrs["dtype"] == value.dtype.name and all(attrs["shape"]))
    return np.broadcast_to(value, attrs["shape"])


def _transpose(attrs: Attrs, data: Any) -> Any:
    return data.transpose(attrs["axes"])


def _layout_transform(attrs: Attrs, data: Any) -> Any:
    source, target = attrs["src_layout"], attrs["dst_layout"]
    _require(source.isalpha() and source.isupper() and sorted(source) == sorted(target))
    return data.transpose([source.index(axis) for axis in target])


def _reshape(attrs: Attrs, data: Any) -> Any:
    sizes = attrs["newshape"]
    _require(all(size > 0 or size == -1 for size in sizes))  # Relay gives the others meanings
    return data.reshape(sizes)


def _expand_dims(attrs: Attrs, data: Any) -> Any:
    axis, count = attrs["axis"], attrs["num_newaxis"]
    _require(-data.ndim - 1 <= axis <= data.ndim and count >= 0)
    axis %= data.ndim + 1
    return data.reshape(data.shape[:axis] + (1,) * count + data.shape[axis:])


def _squeeze(attrs: Attrs, data: Any) -> Any:
    _require(attrs["axis"] != [] and data.ndim)
    return data.squeeze(None if attrs["axis"] is None else tuple(attrs["axis"]))


def _concatenate(attrs: Attrs, *arrays: Any) -> Any:
    _require(len({array.dtype for array in arrays}) == 1)
    return np.concatenate(arrays, attrs["axis"])


def _take(attrs: Attrs, data: Any, indices: Any) -> Any:
    _require(attrs["batch_dims"] == 0 and data.ndim)
    _require(indices.dtype.name in ("int32", "int64") and indices.min() >= 0)
    return np.take(data, indices, attrs["axis"])  # raises where the mode would matter


def _strided_slice(attrs: Attrs, data: Any) -> Any:
    begin, end, strides = attrs["begin"], attrs["end"], attrs["strides"]
    axes = range(len(begin)) if attrs["axes"] is None else attrs["axes"]
    _require(attrs["slice_mode"] == "end" and len(begin) == len(end) == len(set(axes)) == len(axes))
    _require(set(strides) == {1} and len(strides) == len(begin))
    window = [slice(None)] * data.ndim
    for axis, first, last in zip(axes, begin, end):
        _require(axis >= 0 and first < data.shape[axis])
        window[axis] = slice(first, last)
    result = data[tuple(window)]
    _require(result.size and data.ndim)
    return result


def _dequantize(attrs: Attrs, data: Any, scale: Any, zero: Any) -> Any:
    _require(data.dtype.name in ("int8", "uint8", "int16", "int32") and zero.dtype.name == "int32")
    _require(scale.dtype.name == attrs.get("out_dtype", "float32") == "float32")

    def along_axis(array: Any) -> Any:
        if array.ndim == 0:
            return array
        _require(array.ndim == 1 and array.size in (1, data.shape[attrs["axis"]]))
        return array.reshape(-1, *[1] * (data.ndim - 1 - attrs["axis"] % data.ndim))

    steps = data.astype(np.int64 if data.itemsize == 4 else np.int32) - along_axis(zero)
    _require(_fits(steps, "int32") and not np.isnan(scale).any())
    return steps.astype(np.float32) * along_axis(scale)


KERNELS: Dict[str, Callable[..., Any]] = {
    "add": _arithmetic(np.add, integers=True),
    "subtract": _arithmetic(np.subtract, integers=True),
    "multiply": _arithmetic(np.multiply, integers=True),
    "divide": _arithmetic(np.divide),
    "negative": _arithmetic(lambda data: data.dtype.type(0) - data),
    "sqrt": _arithmetic(np.sqrt),
    "rsqrt": _arithmetic(lambda data: data.dtype.type(1) / np.sqrt(data)),
    "maximum": _on_integers(np.maximum),
    "minimum": _on_integers(np.minimum),
    "equal": _on_integers(np.equal),
    "less": _on_integers(np.less),
    "where": _where,
    "cast": _cast,
    "qnn.dequantize": _dequantize,
    "full": _full,
    "zeros_like": lambda _, data: np.zeros_like(data),
    "transpose": _transpose,
    "layout_transform": _layout_transform,
    "reshape": _reshape,
    "expand_dims": _expand_dims,
    "squeeze": _squeeze,
    "concatenate": _concatenate,
    "take": _take,
    "strided_slice": _strided_slice,
}
