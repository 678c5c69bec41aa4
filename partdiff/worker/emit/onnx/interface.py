"""A model's inputs and outputs: which axes are open, and how to pin some of them to one size."""

from __future__ import annotations

from typing import AbstractSet, Callable, Dict, FrozenSet, List, Mapping, Optional, Sequence, Union

import onnx
import onnx_ir as ir

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import Tensor
from partdiff.worker.frontends import open_axes
from partdiff.worker.frontends.open_axes import InputSizes, OpenAxis

Pins = FrozenSet[OpenAxis]
"""Axes that the original leaves open, and that a written file fixes at the size in use."""
Dimension = Union[int, str, None]

_SIZED_BY_DATA = (
    *("NonZero", "NonMaxSuppression", "Unique", "Compress"),
    *("If", "Loop", "Scan", "StringNormalizer"),
)


class ModelInputs:
    """The inputs of the user's file, at the sizes that TVM was given."""

    def __init__(self, request: ModelRequest) -> None:
        """An open size that the request's --shape options leave out is 1."""
        self.declared: Dict[str, List[Dimension]] = {}
        self.in_use: InputSizes = {}
        self._dtypes: Dict[str, str] = {}
        graph, given = (
            onnx.load(request.path, "protobuf", load_external_data=False).graph,
            request.shapes,
        )
        weights = {weight.name for weight in graph.initializer}
        weights.update(sparse.values.name for sparse in graph.sparse_initializer)
        for proto in graph.input:
            if proto.name in weights:
                continue
            value = ir.serde.deserialize_value_info_proto(proto, None)
            name = str(value.name)
            other_spelling = name[:-2] if name.endswith(":0") else f"{name}:0"
            sizes = given.get(name, given.get(other_spelling))
            declared = declared_shape(value)
            if declared is None:
                declared = [None] * len(sizes or ())
            if sizes is None:
                sizes = [size if isinstance(size, int) else 1 for size in declared]
            self.declared[name], self.in_use[name] = declared, list(sizes)
            self._dtypes[name] = str((value.dtype or ir.DataType.FLOAT).numpy())
        self.open_axes = open_axes.open_axes(self.declared, self.in_use)

    def types(self, sizes: InputSizes) -> Dict[str, Tensor]:
        return {name: Tensor(tuple(shape), self._dtypes[name]) for name, shape in sizes.items()}

    def other_sizes(self, pins: Pins) -> List[InputSizes]:
        """Other sizes to try, which leave the pinned axes as they are."""
        declared = {name: list(shape) for name, shape in self.declared.items()}
        for axis in pins:
            for name, position in axis.places:
                declared[name][position] = axis.size
        return open_axes.other_sizes(declared, self.in_use)

    def changed_by(self, sizes: InputSizes) -> Pins:
        """The axes that these sizes move away from the sizes in use."""
        return frozenset(
            axis
            for axis in self.open_axes
            if any(sizes[name][position] != axis.size for name, position in axis.places)
        )

    def pinned_in(self, model: ir.Model) -> Pins:
        """The axes that a model derived from the user's no longer leaves open."""
        shapes = {value.name: declared_shape(value) for value in model.graph.inputs}
        pins = set()
        for axis in self.open_axes:
            name, position = axis.places[0]
            shape = shapes.get(name)
            if shape is not None and isinstance(shape[position], int):
                pins.add(axis)
        return frozenset(pins)

    def pin(self, model: ir.Model, pins: Pins) -> None:
        """Declare the size in use for these axes of the model's inputs."""
        inputs = {value.name: value for value in model.graph.inputs}
        for axis in pins:
            for name, position in axis.places:
                _declare(inputs[name], len(self.in_use[name]), position, axis.size)


def declared_shape(value: ir.Value) -> Optional[List[Dimension]]:
    """None if even the rank is unknown. Some exporters write -1 or 0 for an open size."""
    if value.shape is None:
        return None
    shape: List[Dimension] = []
    for dimension in value.shape:
        if isinstance(dimension, int):
            shape.append(dimension if dimension > 0 else None)
        else:
            shape.append(dimension.value)
    return shape


def declare_outputs(
    model: ir.Model, pins: Pins, seen: Mapping[str, AbstractSet[Sequence[int]]]
) -> None:
    """Declare each size of an output that pinning has fixed.

    `seen` holds the shapes that each output had, over all the runs of the pinned model.
    """
    pinned_names = {axis.name for axis in pins}
    # A count of boxes, say, could be the same in every run by chance.
    may_follow_data = any(node.op_type in _SIZED_BY_DATA for node in model.graph.all_nodes())
    for value in model.graph.outputs:
        shapes = seen.get(str(value.name), ())
        ranks = {len(shape) for shape in shapes}
        if len(ranks) != 1:
            continue
        rank = ranks.pop()
        declared = declared_shape(value) or [None] * rank
        for position, dimension in enumerate(declared if len(declared) == rank else ()):
            sizes = {shape[position] for shape in shapes}
            is_certain = dimension in pinned_names or not may_follow_data
            if len(sizes) == 1 and is_certain and not isinstance(dimension, int):
                _declare(value, rank, position, sizes.pop())


def _declare(value: ir.Value, rank: int, position: int, size: int) -> None:
    shape = value.shape.copy() if value.shape else ir.Shape([None] * rank)
    shape[position] = size
    value.shape = shape


def fewest_pins(axes: Sequence[OpenAxis], is_enough: Callable[[Pins], bool]) -> Pins:
    """Starts with all the axes pinned, and opens whichever it can. Some must be pinned.

    Axes of one kind are first opened together, since a model may need them to be equal.
    """
    leading = frozenset(axis for axis in axes if axis.is_leading)
    inner = frozenset(axes) - leading
    pins = frozenset(axes)
    tried = {pins, frozenset()}
    for opened in [leading, inner, *(frozenset([axis]) for axis in axes)]:
        fewer = pins - opened
        if fewer not in tried:
            tried.add(fewer)
            if is_enough(fewer):
                pins = fewer
    return pins
