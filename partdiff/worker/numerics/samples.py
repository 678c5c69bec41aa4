"""Reads the samples that a user gives for a model's inputs, with `--input NAME=PATH`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, BinaryIO, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
from numpy.lib import format as npy

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import samples_in
from partdiff.snapshot import Tensor

_Shape = Tuple[int, ...]


class SampleFiles(NamedTuple):
    name: str
    """Its file's name in the first folder. Empty if no folder was given."""
    files: Dict[str, str]
    """Its file, for each path that the user gave."""


def sample_files(paths: Sequence[str]) -> List[SampleFiles]:
    """Each path is a file or a folder. A file beside folders is part of every sample.

    The files of several folders go together by their names, or by the numbers in their names.
    """
    folders = {path: samples_in(Path(path)) for path in paths if Path(path).is_dir()}
    single = {path: path for path in paths if path not in folders}
    if not folders:
        return [SampleFiles("", single)] if single else []
    first, *others = folders
    samples = [SampleFiles(file.name, {**single, first: str(file)}) for file in folders[first]]
    for other in others:
        for sample, file in zip(samples, _partners(folders[first], folders[other])):
            sample.files[other] = str(file)
    return samples


def _partners(ours: List[Path], theirs: List[Path]) -> List[Path]:
    """`theirs`, in the order of `ours`."""
    for key in (_whole_name, _numbers_in_name):
        by_key = {key(file): file for file in theirs}
        if len(ours) == len(theirs) == len(by_key) and set(map(key, ours)) == set(by_key):
            return [by_key[key(file)] for file in ours]
    alone = min({file.name for file in ours} ^ {file.name for file in theirs})
    raise PartdiffError(
        f"{ours[0].parent} and {theirs[0].parent}: only one of them has {alone}. "
        "Give the files of one sample the same name in each folder."
    )


def _whole_name(file: Path) -> object:
    return file.name


def _numbers_in_name(file: Path) -> object:
    return tuple(map(int, re.findall("[0-9]+", file.stem)))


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
