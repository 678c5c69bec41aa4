"""What the worker and the runtime's process tell each other. They may run different Pythons."""

from __future__ import annotations

import pickle
from typing import IO, Any, Dict, List, Literal, NamedTuple, Tuple, Union

import numpy as np

from partdiff.worker.frontends.dataflow import DataflowNode

Wanted = Union[str, int]
"""A tensor's name, or an output's position."""
Precision = Literal["float", "float16", "quantised"]
"""The coarsest numbers that a file computes with, or stores its weights in."""


class QuantisationParameters(NamedTuple):
    """How a tensor's integers stand for real numbers."""

    scale: float
    zero_point: int
    dtype: str


class FileInput(NamedTuple):
    tensor: str
    dtype: str
    declared: List[Union[int, str, None]]
    """An open axis has its name, or None."""
    in_use: List[int]


class FileInterface(NamedTuple):
    runtime: str
    """Its name and version."""
    library: str
    """A file that changes with that version."""
    inputs: Dict[str, FileInput]
    """By the user's name, in the file's order."""
    outputs: List[str]
    """The user's names, in the order of TVM's import."""
    results: Dict[str, List[str]]
    """For each node by the user's name, those of its tensors that are used."""
    integers: List[int]
    """Its small integer constants. One may be a size at which the model behaves differently."""
    caveat: str
    """Why what runs is not the untouched file, if it is not."""
    precision: Precision
    quantised_outputs: Dict[int, QuantisationParameters]
    """By their positions."""


class FileStructure(NamedTuple):
    """The nodes that lead to the outputs, and what their tensors hold."""

    steps: List[DataflowNode]
    """Producers first."""
    inputs: Dict[str, str]
    """The tensor of each, by the user's name."""
    outputs: List[str]
    sizes: List[str]
    """The tensors that tell only how large another one is."""
    quantisation: Dict[str, QuantisationParameters]


class Excerpt(NamedTuple):
    """The nodes of a file that lead from some tensors to another."""

    digest: str
    """The same for two excerpts only if they have the very same operators and constants."""
    is_closed: bool
    """Whether those tensors are all that it reads of the data."""


class Refusal(NamedTuple):
    """The runtime raised an error."""

    cause: str


class _Pickler(pickle.Pickler):
    """Stores arrays in a form that any version of numpy reads."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (np.ndarray, np.generic)):
            return _array, (value.shape, value.dtype.str, value.tobytes())
        return NotImplemented


def _array(shape: Tuple[int, ...], dtype: str, content: bytes) -> Any:
    return np.frombuffer(content, dtype).reshape(shape)


def send(stream: IO[bytes], message: object) -> None:
    _Pickler(stream, protocol=4).dump(message)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    return pickle.load(stream)
