"""Stands in for the three helpers that TVM's importer takes from TensorFlow for a plain graph."""

from __future__ import annotations

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Iterator, List, Optional

import numpy as np

from partdiff.worker.frontends.tensorflow import tensorflow_modules
from partdiff.worker.process.journal import Journal

NAME = "only TensorFlow's protobuf modules are loaded"


@dataclass(frozen=True)
class DType:
    name: str
    values: str
    """The field of a TensorProto that lists values of this type."""


# By their numbers in TensorFlow's types.proto, which files depend on.
_DTYPES = {
    1: DType("float32", "float_val"),
    2: DType("float64", "double_val"),
    3: DType("int32", "int_val"),
    4: DType("uint8", "int_val"),
    5: DType("int16", "int_val"),
    6: DType("int8", "int_val"),
    9: DType("int64", "int64_val"),
    10: DType("bool", "bool_val"),
}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def install(journal: Journal) -> None:
    def stand_ins(graph: Any) -> Optional[List[ModuleType]]:
        if not all(map(_is_plain, graph.node)):
            return None
        journal.applied(f"speed-up: {NAME}")
        return _modules()

    tensorflow_modules.take_shortcuts(stand_ins)


def to_array(tensor: Any) -> Any:
    shape, dtype = _sizes(tensor.tensor_shape), _DTYPES[tensor.dtype]
    packed = tensor.tensor_content
    if packed:
        return np.frombuffer(packed, dtype.name).reshape(shape)
    listed = np.array(getattr(tensor, dtype.values), dtype.name)
    array = np.full(math.prod(shape), listed[-1] if listed.size else 0, dtype.name)
    array[: listed.size] = listed  # the last value stands for all that follow
    return array.reshape(shape)


def _is_plain(node: Any) -> bool:
    return node.op not in _CALLS and all(number in _DTYPES for number in _type_numbers(node))


def _type_numbers(node: Any) -> Iterator[int]:
    for value in node.attr.values():
        kind = value.WhichOneof("value")
        if kind == "type":
            yield value.type
        elif kind == "tensor":
            yield value.tensor.dtype
        elif kind == "list":
            yield from value.list.type


def _sizes(shape: Any) -> List[int]:
    return [dimension.size for dimension in shape.dim]


def _modules() -> List[ModuleType]:
    framework = _module(
        "tensorflow.python.framework",
        tensor_util=_module("tensor_util", MakeNdarray=to_array, TensorShapeProtoToList=_sizes),
        dtypes=_module("dtypes", as_dtype=_DTYPES.__getitem__),
        # The importer looks each operator up, and does the same whatever the answer.
        op_def_registry=_module("op_def_registry", get=lambda _: None),
    )
    return [_module("tensorflow"), _module("tensorflow.python"), framework]


def _module(name: str, **content: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(content)
    return module
