"""Expresses the better side's constants by the worse side's."""

from __future__ import annotations

import itertools
import zlib
from typing import Any, Iterator, List, Optional, Sequence, Set, Tuple

import numpy as np

from partdiff.rewrites.replacement.axes import inverse, turned_constant
from partdiff.rewrites.replacement.on_graph import SnapshotTensor
from partdiff.rewrites.replacement.writing import NotWritableError, OldSideText, written
from partdiff.worker.numerics.program import Program

_MOST_LITERALS = 128
_MOST_AXES = 5
_FUNCTIONS = (("{}", lambda c: c), ("-{}", np.negative), ("1 / {}", lambda c: 1 / c))


def array_of(program: Program, value: SnapshotTensor) -> Any:
    return np.asarray(program.constant(*value.place))


def in_place(program: Program, value: SnapshotTensor) -> Optional[str]:
    """Scalars, and short lists of indices, are part of a spelling. Weights are not."""
    array = array_of(program, value)
    if array.size == 1:
        return _numbers(array.reshape(()))
    short = array.dtype == "int64" and array.ndim == 1 and 0 < array.size <= 8
    return _numbers(array) if short else None


def _numbers(array: Any) -> str:
    if array.dtype.kind not in "fiub":
        raise NotWritableError
    if array.ndim:
        return f"[{', '.join(map(_numbers, array))}]"
    number = array[()]
    return written(float(str(number)) if array.dtype.kind == "f" else int(number))


class ConstantMapper:
    """Writes each constant of the better side: by a name of the old side, or else in full."""

    def __init__(self, old: OldSideText, worse: Program, better: Program, same: bool) -> None:
        self.literal = False
        """Whether weights of the better side had to be written out."""
        self._old, self._better, self._same = old, better, same
        self._ours = {name: array_of(worse, value) for name, value in old.named.items()}
        self._used: Set[str] = set()

    def theirs(self, value: SnapshotTensor) -> Any:
        return array_of(self._better, value)

    def written(self, value: SnapshotTensor, axes: Sequence[int], as_numbers: bool) -> str:
        """The constant, widened to these axes and transposed by them if there are any."""
        array = self.theirs(value)
        if as_numbers:
            return _numbers(array)
        array = turned_constant(array, inverse(axes)) if axes else array
        if in_place(self._better, value) is None:
            if found := self._by_value(array):
                return found
            if not self._same:  # the other model's training must stay out of this one
                raise NotWritableError
            self.literal = True
        return self._written_out(array)

    def guards(self) -> List[str]:
        """What the new side does not carry over must have the values that were compared."""
        fixed = {name: a for name, a in self._ours.items() if name not in self._used}
        if self.literal or not all(map(_uniform, fixed.values())):
            fixed = self._ours
        return [
            f"{name} == {_numbers(array.ravel()[0])}"
            if _uniform(array)
            else f"{name}.checksum == {zlib.crc32(array.tobytes())}"
            for name, array in fixed.items()
        ]

    def _written_out(self, array: Any) -> str:
        shape = f".reshape({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        if array.size > 8 and _uniform(array):
            text = f"([{_numbers(array.ravel()[0])}] * {array.size}){shape}"
        elif array.size <= _MOST_LITERALS:
            text = _numbers(array.ravel() if array.ndim else array) + shape
        else:
            raise NotWritableError
        floats = [each.dtype for each in self._old.part.inputs if "float" in each.dtype]
        implied = [*floats, "float32"][0] if array.dtype.kind == "f" else "int32"
        plain = array.dtype == implied and not (shape and implied == "int32")
        return text if plain else f'({text}).astype("{array.dtype}")'

    def _by_value(self, wanted: Any) -> str:
        alike = [(n, a) for n, a in self._ours.items() if a.size == wanted.size]
        alike.sort(key=lambda each: each[0] in self._used)
        with np.errstate(all="ignore"):
            for (form, function), (name, array) in itertools.product(_FUNCTIONS, alike):
                if array.dtype != wanted.dtype or (form != "{}" and array.dtype.kind != "f"):
                    continue
                if not np.allclose(_extremes(function(array)), _extremes(wanted), 1e-4, 0):
                    continue  # in any order
                for moves, moved in self._arrangements(array, wanted.shape):
                    if all(
                        np.allclose(function(moved.flat[:end]), wanted.flat[:end], 1e-5, 0)
                        for end in (16, None)
                    ):
                        self._used.add(name)
                        return form.format(name + moves)
        return ""

    def _arrangements(self, array: Any, shape: Tuple[int, ...]) -> Iterator[Tuple[str, Any]]:
        """Its elements in other orders, the simplest first."""
        yield _moves(array, array.shape, range(array.ndim), shape)
        starts = [array.shape, *_permutations(shape)]
        for value in self._old.part.inputs:  # an axis may be a flattened image
            image = tuple(value.shape[1:])
            for at, size in enumerate(array.shape):
                if len(image) > 1 and None not in image and size == np.prod(image):
                    parts = _permutations(image)
                    starts += [(*array.shape[:at], *p, *array.shape[at + 1 :]) for p in parts]
        for start in dict.fromkeys(starts):
            orders = _permutations(tuple(range(len(start))))
            orders.sort(key=lambda axes: tuple(start[axis] for axis in axes) != shape)
            for axes in orders:
                yield _moves(array, start, axes, shape)


def _extremes(array: Any) -> Any:
    return (array.min(), array.max()) if array.size else ()


def _permutations(items: Tuple[int, ...]) -> List[Tuple[int, ...]]:
    return list(itertools.permutations(items)) if len(items) <= _MOST_AXES else [items]


def _moves(array: Any, start: Any, axes: Any, shape: Any) -> Tuple[str, Any]:
    """The methods that reshape, transpose and reshape an array, and the elements that result."""
    moved = array.reshape(start).transpose(axes)
    steps = [
        ("reshape", start, start != array.shape),
        ("transpose", axes, list(axes) != sorted(axes)),
        ("reshape", shape, shape != moved.shape),
    ]
    text = "".join(f".{name}({', '.join(map(str, by))})" for name, by, needed in steps if needed)
    return text, moved


def _uniform(array: Any) -> bool:
    return bool(array.size and array.min() == array.max())
