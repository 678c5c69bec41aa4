"""TVM's types, attributes and spans as plain values."""

from __future__ import annotations

import math
from typing import Any, Dict, List

import numpy as np
import tvm
from tvm import relay

from partdiff.snapshot import Tensor

_SAME_IN_NUMPY = ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")
_attribute_names: Dict[str, List[str]] = {}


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


class _Memory:
    """Keeps an NDArray alive for as long as numpy looks at it."""

    def __init__(self, array: Any, start: int) -> None:
        self.array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (start, False),
            "shape": array.shape,
            "typestr": np.dtype(array.dtype).str,
        }


def view(array: Any) -> Any:
    """An NDArray for numpy, without a copy where its memory is laid out as numpy expects."""
    tensor = array.handle.contents
    on_cpu = tensor.device.device_type == 1
    if not (on_cpu and tensor.data and array.dtype in _SAME_IN_NUMPY) or tensor.strides:
        return array.numpy()
    return np.asarray(_Memory(array, tensor.data + tensor.byte_offset))


def attributes(attrs: Any) -> Dict[str, Any]:
    if attrs is None:
        return {}
    if isinstance(attrs, tvm.ir.DictAttrs):
        return {str(key): plain(value) for key, value in sorted(attrs.items())}
    kind = attrs.type_key
    if kind not in _attribute_names:  # slower to list than to read
        fields = tvm.ir._ffi_api.AttrsListFieldInfo(attrs)  # some have no class in Python
        _attribute_names[kind] = sorted(str(field.name) for field in fields)
    return {key: plain(getattr(attrs, key)) for key in _attribute_names[kind]}


def function_attributes(callee: Any) -> Dict[str, Any]:
    """In one reading, since TVM's own mapping starts afresh for each key."""
    attrs = callee.attrs if isinstance(callee, relay.Function) else None
    if attrs is None:
        return {}
    flat = items(tvm.runtime._ffi_api.MapItems(tvm.ir._ffi_api.DictAttrsGetDict(attrs)))
    return dict(zip(flat[::2], flat[1::2]))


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
