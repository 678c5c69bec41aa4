"""The sizes of tensors while a graph is edited, at several input sizes at once.

An *extent* is the size of one axis at the input sizes in use, followed by its size at each other
one that `survey.py` tried. Two axes with the same extent are taken to be equal at every size. That
is a guess, which `check.py` then tests.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Callable, Dict, List, Optional, Sequence, Tuple

import numpy as np
import onnx
import onnx_ir as ir

Extent = Tuple[int, ...]
Extents = List[Extent]
"""One for each axis of a tensor."""
Measure = Callable[[], Dict[str, List[List[int]]]]

_MOST_ELEMENTS_IN_A_SETTING = 64


def is_open(extent: Extent) -> bool:
    return len(set(extent)) > 1


class TensorExtents:
    """The original's tensors are measured. Those of new nodes follow by ONNX's shape inference."""

    def __init__(self, opset: int, measure: Measure) -> None:
        """`measure` gives each of the original's tensors' shapes, at each of the input sizes."""
        self._opset, self._measure = opset, measure
        self._known: Dict[ir.Value, Optional[Extents]] = {}
        self._element_types: Dict[ir.Value, int] = {}

    @functools.cached_property
    def _measured(self) -> Dict[str, List[List[int]]]:
        return self._measure()

    @property
    def _count(self) -> int:
        return len(next(iter(self._measured.values()), ()))

    def fixed(self, size: int) -> Extent:
        return (size,) * self._count

    def of(self, tensor: ir.Value) -> Optional[Extents]:
        """None if they are unknown, or if there is no other input size."""
        if self._count < 2:
            return None
        if tensor not in self._known:
            node = tensor.producer()
            if tensor.const_value is not None:
                self._known[tensor] = list(map(self.fixed, tensor.const_value.shape.numpy()))
            elif tensor.name in self._measured:
                self._known[tensor] = _by_axis(self._measured[tensor.name])
            elif node is not None and node.graph is None:
                self._infer(node)
        return self._known.setdefault(tensor, None)

    def record(self, tensor: ir.Value, extents: Optional[Extents]) -> None:
        """For the result of a new node whose shape is computed, which inference cannot follow."""
        self._known[tensor] = extents

    def record_type(self, tensor: ir.Value, dtype: str) -> None:
        try:
            self._element_types[tensor] = ir.DataType.from_numpy(np.dtype(dtype))
        except TypeError:
            return  # then inference stops at this tensor

    def _infer(self, node: ir.Node) -> None:
        operands = {f"in{at}": each for at, each in enumerate(node.inputs) if each is not None}
        extents = {name: self.of(each) for name, each in operands.items()}
        settings, element_types = {}, {}
        for name, each in operands.items():
            stored = each.const_value
            element_types[name] = stored.dtype if stored else self._element_types.get(each)
            if stored is not None and stored.size <= _MOST_ELEMENTS_IN_A_SETTING:
                settings[name] = ir.serde.serialize_tensor(stored)
            if extents[name] is None or element_types[name] is None:
                return
        proto = onnx.NodeProto(
            op_type=node.op_type,
            input=["" if each is None else f"in{at}" for at, each in enumerate(node.inputs)],
            output=[f"out{at}" for at in range(len(node.outputs))],
            attribute=map(ir.serde.serialize_attribute, node.attributes.values()),
        )
        schema = onnx.defs.get_schema(node.op_type, self._opset)
        inferred = []
        for run in range(self._count):
            types = {
                name: onnx.helper.make_tensor_type_proto(
                    element_types[name] or 0, [extent[run] for extent in extents[name] or ()]
                )
                for name in operands
            }
            try:
                inferred.append(
                    onnx.shape_inference.infer_node_outputs(schema, proto, types, settings)
                )
            except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
                return
        for name, result in zip(proto.output, node.outputs):
            kinds = [run.get(name, onnx.TypeProto()).tensor_type for run in inferred]
            dimensions = [dimension for kind in kinds for dimension in kind.shape.dim]
            if kinds[0].HasField("shape") and all(d.HasField("dim_value") for d in dimensions):
                shapes = [[dimension.dim_value for dimension in kind.shape.dim] for kind in kinds]
                self._known[result] = _by_axis(shapes)
                self._element_types[result] = kinds[0].elem_type


def _by_axis(shapes: List[List[int]]) -> Optional[Extents]:
    return list(zip(*shapes)) if len({len(shape) for shape in shapes}) == 1 else None


def reshaped(source: Extents, shape: Sequence[int], nearby: Extents) -> Optional[Extents]:
    """The likeliest extents of a reshape's result, of which only the shape in use is known.

    Each axis is fixed, or is an open axis of the source or of a `nearby` tensor, or takes what is
    left. The best choice keeps the most of the boundaries between the source's axes.
    """
    count = len(source[0])
    total = _product(source, count)
    boundaries = set(_running_products(source, count))
    open_extents = list(dict.fromkeys(filter(is_open, [*source, *nearby])))
    options = [[*(e for e in open_extents if e[0] == size), (size,) * count] for size in shape]

    fitting = []
    for choice in itertools.islice(itertools.product(*options), 4096):
        if _product(choice, count) == total:
            fitting.append(list(choice))
    for axis in range(len(shape)):
        others = options[:axis] + options[axis + 1 :]
        for choice in itertools.islice(itertools.product(*others), 4096):
            parts = _product(choice, count)
            if all(part and not whole % part for whole, part in zip(total, parts)):
                rest = tuple(whole // part for whole, part in zip(total, parts))
                fitting.append([*choice[:axis], rest, *choice[axis:]])

    def kept_boundaries(extents: Extents) -> int:
        return len(boundaries.intersection(_running_products(extents, count)))

    return max(fitting, key=kept_boundaries, default=None)


def _product(extents: Sequence[Extent], count: int) -> Extent:
    return tuple(math.prod(extent[run] for extent in extents) for run in range(count))


def _running_products(extents: Extents, count: int) -> List[Extent]:
    return [_product(extents[: axis + 1], count) for axis in range(len(extents))]
