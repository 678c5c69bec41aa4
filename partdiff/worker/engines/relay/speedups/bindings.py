"""Reads a TVM object with less of the work that TVM's ctypes bindings do for a call.

A pipeline's checks, and partdiff's own walks, read some 100,000 fields in each run. For each, the
bindings test both arguments against a dozen types, and build two arrays.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from typing import Any, Callable

from tvm._ffi._ctypes.object import OBJECT_TYPE, PyNativeObject
from tvm._ffi._ctypes.packed_func import PackedFuncBase
from tvm._ffi._ctypes.types import RETURN_SWITCH, TVMValue
from tvm._ffi.base import _LIB, raise_last_ffi_error
from tvm._ffi.runtime_ctypes import ArgTypeCode

from partdiff.worker.process.patches import Patch

NAME = "fields and elements are read with less overhead"

_FIELD = Patch("tvm.runtime._ffi_node_api:NodeGetAttr", "read a field sooner")
_HASH = Patch("tvm.runtime.object:Object.__hash__", "hash an address without calling TVM")
_ELEMENT = Patch("tvm.runtime._ffi_api:ArrayGetItem", "read an element sooner")
_LENGTH = Patch("tvm.runtime._ffi_api:ArraySize", "read a length sooner")
_TEXT = Patch("tvm.runtime._ffi_api:GetFFIString", "read a string sooner")
_pack_values = struct.Struct("Pq").pack


def install() -> None:
    """A TVM that was built with Cython has quick bindings of its own."""
    if not isinstance(_LENGTH.current(), PackedFuncBase):
        return
    field = _caller(_FIELD.current(), ArgTypeCode.STR)
    _FIELD.apply(lambda thing, name: field(thing, ctypes.addressof(_c_string(name))))
    _HASH.apply(lambda thing: (thing.handle and thing.handle.value) or 0)
    _ELEMENT.apply(_caller(_ELEMENT.current(), ArgTypeCode.INT))
    _LENGTH.apply(_caller(_LENGTH.current()))
    _TEXT.apply(_caller(_TEXT.current()))


@functools.lru_cache(maxsize=None)
def _c_string(name: str) -> Any:
    return ctypes.create_string_buffer(name.encode())


def _caller(function: Any, *second_type: int) -> Callable[..., Any]:
    """Calls `function` on an object and, if its type is given, on a number or an address."""
    types = struct.pack("ii", ArgTypeCode.OBJECT_HANDLE, *(second_type or [0]))
    count, call, by_reference = 1 + len(second_type), _LIB.TVMFuncCall, ctypes.byref
    # An object begins with the number of its type.
    type_at, an_object = ctypes.c_uint32.from_address, ArgTypeCode.OBJECT_HANDLE

    def called(thing: Any, second: int = 0) -> Any:
        result, kind = TVMValue(), ctypes.c_int()
        values = _pack_values(thing.handle.value or 0, second)
        if call(function.handle, values, types, count, by_reference(result), by_reference(kind)):
            raise_last_ffi_error()
        if kind.value == an_object:
            address = result.v_handle
            wrapper = OBJECT_TYPE.get(type_at(address).value)
            if wrapper is not None and not issubclass(wrapper, PyNativeObject):
                wrapped = wrapper.__new__(wrapper)
                wrapped.handle = ctypes.c_void_p(address)
                return wrapped
        return RETURN_SWITCH[kind.value](result)

    return called
