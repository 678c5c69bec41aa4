"""Functions that a replacement's code calls in any engine. Scripts hold copies of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


def close(found: Any, wanted: Any) -> bool:
    """Equal, within one part in a million for floats. A number equals a tensor full of it."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    if found.shape != wanted.shape and (wanted.ndim or not found.size):
        return False
    if found.dtype.kind == "f" and wanted.dtype.kind in "fiub":
        return bool(np.allclose(found.astype("float64"), wanted, rtol=1e-6, atol=0))
    return bool(np.all(found == wanted))


def holds_integer(array: np.ndarray, number: int) -> bool:
    return array.dtype.kind != "f" and array.size > 0 and bool(np.all(array == number))


def as_python(array: np.ndarray) -> Any:
    """A number if it has one element, and otherwise lists of numbers."""
    return array.item() if array.size == 1 else array.tolist()


def float_type(*dtypes: str) -> str:
    """The dtype for new floats: that of the first matched tensor which has floats."""
    return next((dtype for dtype in dtypes if "float" in dtype), "float32")


def as_array(value: Any, floats: str) -> np.ndarray:
    """Python's floats get the dtype `floats`, and its integers int32 if they fit."""
    array = np.array(value, order="C")
    if array.dtype == "float64":
        return array.astype(floats)
    is_small = isinstance(value, (int, list)) and np.all(abs(array) < 2**31)
    return array.astype("int32") if is_small else array
