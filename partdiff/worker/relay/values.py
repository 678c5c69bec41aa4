"""TVM's types, attributes and spans as plain values."""

from __future__ import annotations

import math
from typing import Any, Dict, List

import tvm
from tvm import relay

from partdiff.snapshot import Tensor


def address(thing: Any) -> int:
    """An object's identity without a call into TVM. It holds while the object is alive."""
    return int(thing.handle.value)


def tensors(kind: Any) -> List[Tensor]:
    if isinstance(kind, relay.TensorType):
        sizes = tuple(s.value if isinstance(s, tvm.tir.IntImm) else None for s in items(kind.shape))
        return [Tensor(sizes, str(kind.dtype))]
    if isinstance(kind, relay.TupleType):
        return [tensor for field in items(kind.fields) for tensor in tensors(field)]
    return [Tensor()]


def items(array: Any) -> List[Any]:
    """An Array's elements in half the calls that iterating over it takes."""
    get = tvm.runtime._ffi_api.ArrayGetItem
    return [get(array, index) for index in range(len(array))]


def attributes(attrs: Any) -> Dict[str, Any]:
    if attrs is None:
        return {}
    if isinstance(attrs, tvm.ir.DictAttrs):
        return {str(key): plain(value) for key, value in sorted(attrs.items())}
    return {str(key): plain(getattr(attrs, key)) for key in sorted(attrs.keys())}


def plain(value: Any) -> Any:
    if isinstance(value, (tvm.tir.IntImm, tvm.tir.FloatImm, tvm.tir.StringImm)):
        value = value.value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    if isinstance(value, (bool, int)) or value is None:
        return value
    if isinstance(value, tvm.ir.Array):
        return [plain(item) for item in items(value)]
    return "?" if isinstance(value, tvm.tir.Any) else type(value).__name__


def span_names(span: Any) -> List[str]:
    if span is None:
        return []
    if type(span).__name__ == "SequentialSpan":
        return list(dict.fromkeys(name for part in span.spans for name in span_names(part)))
    source = span.source_name
    return [str(source.name)] if source is not None and source.name else []
