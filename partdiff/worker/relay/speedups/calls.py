"""Shorter ways into TVM for the commonest calls of its ctypes binding, such as reading a field.

They use the same C functions. Anything unusual, and every failed read, goes the stock way.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from typing import Any, Tuple

import tvm
from tvm._ffi._ctypes import object as objects
from tvm._ffi._ctypes import packed_func, types
from tvm._ffi.base import _LIB, raise_last_ffi_error
from tvm.relay.backend import te_compiler

NAME = "common calls from Python into TVM take a shorter way"

_CODE = types.ArgTypeCode
_OBJECT, _INT, _NULL, _STR = _CODE.OBJECT_HANDLE, _CODE.INT, _CODE.NULL, _CODE.STR
_ObjectBase, _Value, _RETURNS = objects.ObjectBase, types.TVMValue, types.RETURN_SWITCH
_call, _free, _type_index = _LIB.TVMFuncCall, _LIB.TVMObjectFree, _LIB.TVMObjectGetTypeIndex
_byref, _Int, _Pointer = ctypes.byref, ctypes.c_int, ctypes.c_void_p
_two = struct.Struct("Pq").pack


def applies() -> bool:
    return issubclass(tvm.runtime.Object, _ObjectBase) and struct.calcsize("P") == 8


def install() -> None:
    _shorten_results()
    _shorten_calls()
    _shorten_reads()
    # Lowering a call lists all the build's options once for each dimension of its result.
    te_compiler.libinfo = functools.lru_cache(maxsize=None)(te_compiler.libinfo)


def _shorten_results() -> None:
    stock = _RETURNS[_OBJECT]

    def returned(value: Any) -> Any:
        handle, index = _Pointer(value.v_handle), ctypes.c_uint()
        kind = None if _type_index(handle, _byref(index)) else objects.OBJECT_TYPE.get(index.value)
        if kind is None or issubclass(kind, objects.PyNativeObject):
            return stock(value)
        made = kind.__new__(kind)
        made.handle = handle
        return made

    def release(self: Any) -> None:
        try:
            handle = self.handle
        except AttributeError:
            return
        _free(handle)

    _RETURNS[_OBJECT] = returned
    types.C_TO_PY_ARG_SWITCH[_OBJECT] = types._wrap_arg_func(returned, _OBJECT)
    _ObjectBase.__del__ = release


def _shorten_calls() -> None:
    stock = packed_func.PackedFuncBase.__call__

    def call(self: Any, *arguments: Any) -> Any:
        values, codes = [], []
        for argument in arguments:
            if isinstance(argument, _ObjectBase) and argument.handle:
                values.append(argument.handle.value)
                codes.append(_OBJECT)
            elif argument is None:
                values.append(0)
                codes.append(_NULL)
            elif type(argument) is int and abs(argument) < 1 << 63:
                values.append(argument)
                codes.append(_INT)
            else:
                return stock(self, *arguments)
        count, result, code = len(values), _Value(), _Int()
        packed = struct.pack(f"{count}q", *values), struct.pack(f"{count}i", *codes)
        if _call(self.handle, *packed, count, _byref(result), _byref(code)):
            raise_last_ffi_error()
        return _RETURNS[code.value](result)

    packed_func.PackedFuncBase.__call__ = call


def _shorten_reads() -> None:
    stock_field, stock_item = tvm.runtime.Object.__getattr__, tvm.ir.Array.__getitem__
    get_field = tvm.runtime._ffi_node_api.NodeGetAttr.handle
    get_item = tvm.runtime._ffi_api.ArrayGetItem.handle
    get_size = tvm.runtime._ffi_api.ArraySize.handle
    with_name, with_index = struct.pack("ii", _OBJECT, _STR), struct.pack("ii", _OBJECT, _INT)

    def field(self: Any, name: str) -> Any:
        if name != "handle" and self.handle:
            values, result, code = _two(self.handle.value, _c_string(name)[0]), _Value(), _Int()
            if not _call(get_field, values, with_name, 2, _byref(result), _byref(code)):
                return _RETURNS[code.value](result)
        return stock_field(self, name)

    def size(self: Any) -> int:
        values, result, code = _two(self.handle.value, 0), _Value(), _Int()
        if _call(get_size, values, with_index, 1, _byref(result), _byref(code)):
            raise_last_ffi_error()
        return result.v_int64

    def item(self: Any, index: Any) -> Any:
        if type(index) is int and 0 <= index < size(self):
            values, result, code = _two(self.handle.value, index), _Value(), _Int()
            if not _call(get_item, values, with_index, 2, _byref(result), _byref(code)):
                return _RETURNS[code.value](result)
        return stock_item(self, index)

    tvm.runtime.Object.__getattr__ = field
    tvm.ir.Array.__len__, tvm.ir.Array.__getitem__ = size, item


@functools.lru_cache(maxsize=None)
def _c_string(text: str) -> Tuple[int, Any]:
    """Its address, and the buffer that keeps the address good."""
    buffer = ctypes.create_string_buffer(text.encode())
    return ctypes.addressof(buffer), buffer
