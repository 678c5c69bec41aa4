"""The sizes that a model's inputs leave open, and other values at which to try them.

TVM is given one size for each axis, but a file with an open axis promises to work at others too.
Nothing here knows a file format, or which sizes a model accepts: a caller runs the original at
each proposal, and skips those that it refuses.
"""

from __future__ import annotations

import itertools
import math
from typing import (
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Sequence,
    Tuple,
    Union,
)

DeclaredShapes = Mapping[str, Sequence[Union[int, str, None]]]
"""By input name. A fixed axis has its size, and an open one has a name or None."""
InputSizes = Dict[str, List[int]]
"""A size for every axis of every input."""

_STRIDE = 32
"""Networks that downsample and then join branches often accept only multiples of this."""
_STEPS: Tuple[Callable[[int], int], ...] = (
    lambda size: 1,
    lambda size: size + 1,
    lambda size: size + 2,
    lambda size: size - 1,
    lambda size: size // 2,
    lambda size: size * 2,
    lambda size: size + _STRIDE,
    lambda size: size - _STRIDE,
)
_MOST_SUBSETS = 6
_MOST_GROWTH = 9
"""How many times as many elements as are in use a proposal may have, unless it is small anyway."""
_FEW_ELEMENTS = 1 << 15


class OpenAxis(NamedTuple):
    """One size that the file leaves open. All axes of one name share it."""

    name: str
    """Empty if the file gives none."""
    places: Tuple[Tuple[str, int], ...]
    """Each input that has it, with the position of the axis there."""
    size: int
    """The size in use."""

    @property
    def is_leading(self) -> bool:
        """Whether it is only ever an input's first axis, as a batch is."""
        return all(position == 0 for _, position in self.places)


def open_axes(declared: DeclaredShapes, in_use: Mapping[str, Sequence[int]]) -> List[OpenAxis]:
    """The open axes of the inputs that `in_use` names, in the order of the inputs."""
    found: Dict[object, OpenAxis] = {}
    for input_name, sizes in in_use.items():
        for position, (dimension, size) in enumerate(zip(declared[input_name], sizes)):
            if isinstance(dimension, int):
                continue
            place = (input_name, position)
            # Runtimes let axes of one name differ, and some exporters call every open axis "?".
            key = (dimension, size) if dimension and dimension != "?" else place
            axis = found.get(key, OpenAxis(dimension or "", (), size))
            found[key] = axis._replace(places=(*axis.places, place))
    return list(found.values())


def other_sizes(
    declared: DeclaredShapes, in_use: Mapping[str, Sequence[int]], thresholds: Iterable[int] = ()
) -> List[InputSizes]:
    """A short list of other sizes for the inputs, smallest first. Empty if no axis is open.

    The batch and the other axes each become 1, odd, even, smaller and larger, and also move by 32.
    Then the other axes move apart, so that height and width differ. `thresholds` are integers at
    which the model may behave differently, such as a slice's end: each is just crossed. Proposals
    that are far larger than the sizes in use are left out.
    """
    start = {name: list(sizes) for name, sizes in in_use.items()}
    limit = max(_MOST_GROWTH * _elements(start), _FEW_ELEMENTS)
    proposals: List[InputSizes] = []
    for change in _changes(open_axes(declared, in_use), sorted(set(thresholds))):
        if min(change.values(), default=0) < 1:
            continue
        sizes = resized(in_use, change)
        if sizes != start and sizes not in proposals and _elements(sizes) <= limit:
            proposals.append(sizes)
    return sorted(proposals, key=_elements)


def resized(in_use: Mapping[str, Sequence[int]], change: Mapping[OpenAxis, int]) -> InputSizes:
    """The sizes in use, with new ones for some open axes."""
    sizes = {name: list(shape) for name, shape in in_use.items()}
    for axis, size in change.items():
        for input_name, position in axis.places:
            sizes[input_name][position] = size
    return sizes


def _changes(axes: List[OpenAxis], thresholds: List[int]) -> Iterator[Dict[OpenAxis, int]]:
    # Axes that must be equal often have different names, so those of one kind move together.
    leading = [axis for axis in axes if axis.is_leading]
    inner = [axis for axis in axes if not axis.is_leading]
    for group in (leading, inner):
        for step in _STEPS:
            yield {axis: step(axis.size) for axis in group}
        for threshold in thresholds:
            yield {axis: threshold + (1 if axis.size <= threshold else -1) for axis in group}
    yield dict.fromkeys(axes, 1)
    yield {axis: axis.size + 1 for axis in axes}
    for group in (leading, inner):
        for subset in itertools.islice(_proper_subsets(group), _MOST_SUBSETS):
            yield {axis: axis.size + 1 for axis in subset}
            yield {axis: axis.size + _STRIDE for axis in subset}


def _proper_subsets(axes: List[OpenAxis]) -> Iterator[Tuple[OpenAxis, ...]]:
    for count in range(1, len(axes)):
        yield from itertools.combinations(axes, count)


def _elements(sizes: InputSizes) -> int:
    return sum(math.prod(shape) for shape in sizes.values())
