"""Reads the sample that a user gives for a model's input, with `--input NAME=FILE.npy`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO, Optional, Tuple

import numpy as np
from numpy.lib import format as npy

from partdiff.errors import PartdiffError
from partdiff.snapshot import Tensor

_Shape = Tuple[int, ...]


def read_sample(path: str, input_name: str, input_type: Tensor) -> np.ndarray[Any, Any]:
    """The file's array in the input's shape, and still in the file's own element type.

    The file may leave out the batch axis, and may have its channels first or last. Its header is
    checked before its data is read, so a file of the wrong size is never loaded.
    """
    wanted = tuple(1 if size is None else size for size in input_type.shape)
    try:
        with Path(path).open("rb") as file:
            stored = _stored_shape(file)
            batched = (1, *stored) if len(stored) < len(wanted) else stored
            order = _order_of_axes(batched, wanted)
            if order is None:
                raise PartdiffError(
                    f"{path}: its shape is {list(stored)}, and the input '{input_name}' is "
                    f"{input_type}. Save one sample of that shape, or give --shape."
                )
            file.seek(0)
            array = np.load(file, allow_pickle=False)
    except (OSError, ValueError, EOFError):
        raise PartdiffError(
            f"{path}: this is no array of numbers. Save one with numpy.save."
        ) from None
    if not np.isfinite(array).all():
        raise PartdiffError(f"{path}: it holds NaN or infinity. Give finite numbers.")
    return array.reshape(batched).transpose(order)


def _stored_shape(file: BinaryIO) -> _Shape:
    """The shape in a .npy file's header. Raises ValueError unless the elements are numbers."""
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "fiub":
        raise ValueError(dtype)
    return shape


def _order_of_axes(stored: _Shape, wanted: _Shape) -> Optional[_Shape]:
    """The transposition that gives the wanted shape. Only the channels may move."""
    rank = len(stored)
    orders = [tuple(range(rank))]
    if rank > 2:
        channels_to_last = (0, *range(2, rank), 1)
        channels_to_first = (0, rank - 1, *range(1, rank - 1))
        orders += [channels_to_last, channels_to_first]
    for order in orders:
        if tuple(stored[axis] for axis in order) == wanted:
            return order
    return None
