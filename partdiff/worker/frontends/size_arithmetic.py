"""Works out sizes and loop counters, for the operators of TensorFlow and of TFLite alike.

Every value is an array of float64, in which NaN is a size that is unknown.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Mapping, Optional, Sequence

import numpy as np

_LARGEST = 1 << 20
"""Elements. Anything larger is data, and is left to TVM."""
_ELEMENTWISE: Dict[str, Any] = {
    **dict.fromkeys(("identity", "cast", "loopcond"), np.positive),
    **dict.fromkeys(("div", "realdiv"), np.divide),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "floordiv": np.floor_divide,
    "floormod": np.mod,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "less": np.less,
    "lessequal": np.less_equal,
    "greater": np.greater,
    "greaterequal": np.greater_equal,
    "equal": np.equal,
    "logicaland": np.logical_and,
    "select": np.where,
}


def _whole(values: Any) -> Any:
    """Raises ValueError for a size that is unknown."""
    return tuple(int(value) for value in np.ravel(values))


def _sized(shape: Any) -> Any:
    if np.prod(shape) > _LARGEST:
        raise ValueError
    return _whole(shape)


def slices(options: Mapping[str, Any], begin: Any, end: Any, strides: Any) -> Any:
    """A strided slice as Python spells it."""
    index: List[Any] = []
    for bit, (start, stop, step) in enumerate(zip(*map(_whole, (begin, end, strides)))):
        masks = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
        dots, new, one, no_start, no_stop = (options.get(f"{m}_mask", 0) >> bit & 1 for m in masks)
        stop += start if options.get("offset") else 0
        part = slice(None if no_start else start, None if no_stop else stop, step)
        index.append(... if dots else None if new else start if one else part)
    return tuple(index)


def _reduction(function: Any) -> Callable[..., Any]:
    return lambda o, x, axes: function(x, _whole(axes), keepdims=bool(o.get("keep_dims")))


_OTHERS: Dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("prod", "reduceprod"), _reduction(np.prod)),
    **dict.fromkeys(("max", "reducemax"), _reduction(np.max)),
    "sum": _reduction(np.sum),
    "pack": lambda o, *parts: np.stack(parts, o.get("axis", 0)),
    "unpack": lambda o, x: list(np.moveaxis(x, o.get("axis", 0), 0)),
    "concatenation": lambda o, *parts: np.concatenate(parts, o["axis"]),
    "concat": lambda o, *parts: np.concatenate(parts[:-1], *_whole(parts[-1])),
    "stridedslice": lambda o, x, *bounds: x[slices(o, *bounds)],
    "slice": lambda o, x, begin, size: x[
        tuple(slice(b, None if n < 0 else b + n) for b, n in zip(_whole(begin), _whole(size)))
    ],
    "gather": lambda o, x, at: x.take(np.reshape(_whole(at), at.shape), o["axis"]),
    "reshape": lambda o, x, shape: x.reshape(_whole(shape)),
    "expanddims": lambda o, x, axis: np.expand_dims(x, _whole(axis)),
    "fill": lambda o, shape, value: np.full(_sized(shape), value),
    "range": lambda o, start, stop, step: (
        start + step * np.arange(*_sized(np.ceil((stop - start) / step)))
    ),
    "broadcastargs": lambda o, *shapes: np.broadcast_shapes(*map(_whole, shapes)),
}


def _key(op: str) -> str:
    return op.lower().replace("_", "").replace("v2", "")


def knows(op: str) -> bool:
    return _key(op) in _ELEMENTWISE or _key(op) in _OTHERS


def as_value(array: Any) -> Optional[Any]:
    """None in a list of sizes becomes NaN."""
    return np.array(array, "float64") if np.size(array) <= _LARGEST else None


def evaluate(
    op: str, operands: Sequence[Any], options: Mapping[str, Any], dtype: str, position: int = 0
) -> Optional[Any]:
    """One result of an operator that this module `knows`; None if it cannot be told."""
    key = _key(op)
    if any(operand is None for operand in operands) or options.get("batch_dims"):
        return None
    if (dtype == "bool" or key == "select") and any(np.isnan(x).any() for x in operands):
        return None
    try:
        with np.errstate(all="ignore"):
            result = (
                _OTHERS[key](options, *operands) if key in _OTHERS else _ELEMENTWISE[key](*operands)
            )
    except (ValueError, TypeError, IndexError, OverflowError):
        return None
    result = np.array(result[position] if isinstance(result, list) else result, "float64")
    if options.get("fused_activation_function"):
        return np.maximum(result, 0) if options["fused_activation_function"] == 1 else None
    return np.trunc(result) if "int" in dtype else result.astype(dtype).astype("float64")
