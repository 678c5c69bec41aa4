"""Corresponding layers of the two files, and how to run both on the same input."""

from __future__ import annotations

from typing import Any, Dict, List, Mapping, NamedTuple, Tuple

import numpy as np

from partdiff.worker.numerics import layouts
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.layer_errors.network import FileNetwork, Segment
from partdiff.worker.numerics.layer_errors.number_formats import NumberFormat, format_of
from partdiff.worker.numerics.runtimes.client import Runtime


class RunningFile:
    def __init__(self, runtime: Runtime) -> None:
        structure = runtime.structure()
        self.runtime, self.network = runtime, FileNetwork(structure)
        self.quantised = structure.quantisation

    def run(self, segment: Segment, values: Mapping[str, Array]) -> Any:
        """A start that `values` lacks is one of the model's inputs, which the runtime has."""
        given = {tensor: values[tensor] for tensor in segment.starts if tensor in values}
        if segment.end in given:
            return given[segment.end]
        return np.asarray(self.runtime.run(given, segment.end))

    def held(self, tensor: str, value: Array) -> HeldTensor:
        dtype = value.dtype.name
        return HeldTensor(
            tensor, value.shape, format_of(self.network, self.quantised, tensor, dtype)
        )


class HeldTensor(NamedTuple):
    name: str
    shape: Tuple[int, ...]
    format: NumberFormat


class TensorMatch(NamedTuple):
    """A tensor of each file that stand for the same numbers."""

    precise: HeldTensor
    reduced: HeldTensor
    axes: layouts.Axes
    """The precise tensor, transposed by these and reshaped, is the reduced one."""

    def expected(self, precise: Array) -> Any:
        """The precise file's value, as real numbers in the reduced file's layout."""
        real = self.precise.format.to_real(precise)
        return layouts.to_right(real, self.axes, self.reduced.shape)

    def fits(self, precise: Array, reduced: Array) -> bool:
        """A shape may depend on the data."""
        return (precise.shape, reduced.shape) == (self.precise.shape, self.reduced.shape)


class SharedInput(NamedTuple):
    """The precise file's tensors, rounded as the reduced file holds them, for both files.

    The rounding of a tensor is an error of the layer that writes it. If only the reduced side's
    input were rounded, each reader would be blamed for it again.
    """

    precise: Dict[str, Array]
    reduced: Dict[str, Array]


def shared_input(starts: List[TensorMatch], precise: Mapping[str, Array]) -> SharedInput:
    found = SharedInput(dict(precise), {})
    for match in starts:
        stored = match.reduced.format.to_stored(match.expected(precise[match.precise.name]))
        found.reduced[match.reduced.name] = stored
        real = layouts.to_left(
            match.reduced.format.to_real(stored), match.axes, match.precise.shape
        )
        found.precise[match.precise.name] = match.precise.format.to_stored(real)
    return found


class LayerPair(NamedTuple):
    """What each file computes between one match and the nearest ones above it."""

    match: TensorMatch
    precise: Segment
    reduced: Segment
    starts: List[TensorMatch]
    """The matches at the reduced segment's starts."""

    @property
    def precise_reads(self) -> List[str]:
        """The precise file's tensors from which both segments get their inputs."""
        counterparts = [match.precise.name for match in self.starts]
        return list(dict.fromkeys([*self.precise.starts, *counterparts]))
