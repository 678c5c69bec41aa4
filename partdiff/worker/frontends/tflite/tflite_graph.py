"""A TFLite flatbuffer as objects that can be edited. Weights stay where they lie in the file."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Any, Dict, Iterable, List, Optional, Set, Tuple

import numpy as np
import tflite
from flatbuffers import number_types

from partdiff.worker.frontends.names import as_text, unused
from partdiff.worker.frontends.source import Shape


def _names(enumeration: Any) -> Dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


OPERATORS, OPTIONS = _names(tflite.BuiltinOperator), _names(tflite.BuiltinOptions)
DTYPES = {code: name.lower() for code, name in _names(tflite.TensorType).items()}


@dataclass(eq=False)
class TfliteTensor:
    name: str
    dtype: str
    shape: Optional[Shape] = None
    """None if even the rank is unknown."""
    settled: bool = False
    """Whether no more can be learnt of the shape."""
    data: Any = None
    """A constant's bytes."""
    scales: Tuple[float, ...] = ()
    zero_points: Tuple[int, ...] = ()
    axis: int = 0
    variable: bool = False
    table: Any = None
    """Its table in the user's file, as is `buffer`."""
    buffer: Any = None

    @property
    def quantised(self) -> bool:
        return bool(self.scales) and "int" in self.dtype

    @property
    def stored_shape(self) -> List[int]:
        """What importers go by. It has 1 for each unknown size."""
        return _vector(self.table, "Shape") if self.table else []

    @property
    def array(self) -> Any:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)

    def real(self) -> Any:
        """The numbers that a quantised constant stands for."""
        along = [-1 if axis == self.axis else 1 for axis in range(self.array.ndim)]
        scales, zeros = (
            np.reshape(values, along) if len(values) > 1 else sum(values)
            for values in (self.scales, self.zero_points)
        )
        return ((self.array.astype("float64") - zeros) * scales).astype("float32")


@dataclass(eq=False)
class TfliteOperator:
    op: str
    inputs: List[Any]
    """Tensors, and None for each optional one that is left out."""
    outputs: List[TfliteTensor]
    options: Dict[str, Any] = field(default_factory=dict)
    options_table: str = ""
    node: str = ""
    """The node of the user's file that it is, or is a part of."""
    table: Any = None
    """None unless it is the user's own."""
    unrolled: bool = False
    opaque: bool = False

    @property
    def operands(self) -> List[TfliteTensor]:
        return [tensor for tensor in self.inputs if tensor is not None]


@dataclass
class TfliteGraph:
    inputs: List[TfliteTensor]
    outputs: List[TfliteTensor]
    operators: List[TfliteOperator]


def upstream(
    operators: List[TfliteOperator], tensors: Iterable[TfliteTensor]
) -> List[TfliteOperator]:
    """Those of the sorted `operators` that the tensors need."""
    wanted, kept = set(tensors), []
    for operator in reversed(operators):
        if not operator.outputs or wanted.intersection(operator.outputs):
            wanted.update(operator.operands)
            kept.append(operator)
    return kept[::-1]


def parse(model: Any, index: int, taken: Set[str]) -> Tuple[TfliteGraph, List[TfliteTensor]]:
    """One subgraph and all its tensors. Each gets its own name, as importers go by names."""
    table, tensors = model.Subgraphs(index), []
    for number, each in enumerate(_vector(table, "Tensors")):
        name = unused(as_text(each.Name() or f"tvmgen_tensor_{number}"), taken)
        taken.add(name)
        tensors.append(_tensor(model, each, name))

    def listed(owner: Any, side: str) -> List[Any]:
        return [tensors[number] if number >= 0 else None for number in _vector(owner, side)]

    operators = []
    for each in _vector(table, "Operators"):
        code = model.OperatorCodes(each.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        op = OPERATORS.get(number, f"builtin operator {number}")
        op = as_text(code.CustomCode() or op) if op == "CUSTOM" else op
        results = list(filter(None, listed(each, "Outputs")))
        node = results[0].name if results else op
        operators.append(
            TfliteOperator(op, listed(each, "Inputs"), results, *_options(each), node, each)
        )
    return TfliteGraph(listed(table, "Inputs"), listed(table, "Outputs"), operators), tensors


def _vector(table: Any, name: str) -> List[Any]:
    return list(map(getattr(table, name), range(getattr(table, f"{name}Length")())))


def _tensor(model: Any, table: Any, name: str) -> TfliteTensor:
    tensor = TfliteTensor(
        name, DTYPES.get(table.Type(), ""), variable=table.IsVariable(), table=table
    )
    sizes = _vector(table, "ShapeSignature") or tensor.stored_shape
    tensor.shape = [size if size > 0 else None for size in sizes]
    tensor.settled = bool(sizes) and None not in tensor.shape
    buffer = model.Buffers(table.Buffer())
    start, size = (buffer._tab.GetSlot(slot, 0, number_types.Uint64Flags) for slot in (6, 8))
    if start > 1:  # Buffer.offset and Buffer.size: the data lie after the flatbuffer
        tensor.data = memoryview(model._tab.Bytes)[start : start + size]
        if len(tensor.data) < size:
            raise IndexError
    elif buffer.DataLength():
        tensor.data, tensor.buffer = buffer.DataAsNumpy(), buffer
    elif 0 in sizes:
        tensor.data, tensor.buffer = b"", buffer
    if tensor.data is not None:
        tensor.shape, tensor.settled = list(tensor.stored_shape), True
    if quantisation := table.Quantization():
        tensor.scales = tuple(_vector(quantisation, "Scale"))
        tensor.zero_points = tuple(_vector(quantisation, "ZeroPoint"))
        tensor.axis = quantisation.QuantizedDimension() if len(sizes) > 1 else 0
    return tensor


def _options(operator: Any) -> Tuple[Dict[str, Any], str]:
    name, place = OPTIONS.get(operator.BuiltinOptionsType(), "NONE"), operator.BuiltinOptions()
    if name == "NONE" or place is None:
        return {}, ""
    table = getattr(tflite, name)()
    table.Init(place.Bytes, place.Pos)
    options = {}
    for key, getter in fields(name).items():
        if not hasattr(table, f"{getter}IsNone"):
            options[key] = getattr(table, getter)()
        elif not getattr(table, f"{getter}IsNone")():
            options[key] = getattr(table, f"{getter}AsNumpy")()
    return options, name


@functools.lru_cache(maxsize=None)
def fields(options_table: str) -> Dict[str, str]:
    """Each field's name in the schema, and in the generated code."""
    names = vars(getattr(tflite, options_table))
    getters = [name for name in names if hasattr(tflite, f"{options_table}Add{name}")]
    return {re.sub("(?<!^)(?=[A-Z])", "_", getter).lower(): getter for getter in getters}
