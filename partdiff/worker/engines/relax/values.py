"""TVM's types, attributes and literals as plain values."""

from __future__ import annotations

import math
from typing import Any, Dict, Optional

import tvm
import tvm_ffi
from tvm import relax

from partdiff.snapshot import Tensor


def address(thing: Any) -> int:
    """An object's identity, since `==` on expressions builds an expression."""
    return int(thing.__chandle__())


def tensor_of(expr: Any) -> Optional[Any]:
    """The content of a tensor constant."""
    content = expr.value if isinstance(expr, tvm.ir.GenericConst) else None
    return content if isinstance(content, tvm.runtime.Tensor) else None


def tensor_type(kind: Any) -> Tensor:
    if isinstance(kind, relax.TensorType) and kind.ndim >= 0:
        known = isinstance(kind.shape, relax.ShapeExpr)
        sizes = map(plain, kind.shape.values) if known else [None] * kind.ndim
        shape = tuple(size if isinstance(size, int) else None for size in sizes)
        return Tensor(shape, str(kind.dtype or ""))
    if isinstance(kind, relax.ShapeType) and kind.ndim >= 0:
        return Tensor((kind.ndim,), "int64")
    return Tensor((), str(kind)) if isinstance(kind, tvm.ir.PrimType) else Tensor()


def attributes(attrs: Any) -> Dict[str, Any]:
    if attrs is None:
        return {}
    if isinstance(attrs, tvm.ir.DictAttrs):
        return {str(key): plain(value) for key, value in sorted(attrs.items())}
    names = sorted(field.name for field in type(attrs).__tvm_ffi_type_info__.fields)
    return {name: plain(getattr(attrs, name)) for name in names}


def plain(value: Any) -> Any:
    """JSON's values. A symbolic number is "?"."""
    if isinstance(value, tvm.ir.Constant):
        return plain(value.value)
    if isinstance(value, (str, tvm.ir.PrimType)):
        return str(value)
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    if isinstance(value, (bool, int)) or value is None:
        return value
    if isinstance(value, relax.ShapeExpr):
        return plain(value.values)
    if isinstance(value, relax.Tuple):
        return plain(value.fields)
    if isinstance(value, (tvm_ffi.Array, tuple)):
        return [plain(item) for item in value]
    symbolic = isinstance(getattr(value, "ty", None), tvm.ir.PrimType)
    return "?" if symbolic else type(value).__name__
