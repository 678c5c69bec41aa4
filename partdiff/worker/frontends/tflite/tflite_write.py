"""Writes edited graphs as a new flatbuffer: a header, followed by the user's file as it is.

A flatbuffer's references point forward, so the header can use the weights in that file.
"""

from __future__ import annotations

from typing import Any, Dict, List, Sequence, Tuple

import flatbuffers
import numpy as np
import tflite
from flatbuffers import number_types

from partdiff.worker.frontends.tflite.tflite_graph import (
    DTYPES,
    OPERATORS,
    TfliteGraph,
    TfliteOperator,
    TfliteTensor,
    fields,
)

OPAQUE = "DELEGATE"
"""What a stand-in is written as. No converter writes this operator."""
_ALIGNMENT = 16
_CODES = {name: code for code, name in OPERATORS.items()}
_TYPES = {name: code for code, name in DTYPES.items()}
_OPTIONS_2_TYPE, _OPTIONS_2 = 11, 12


def write(graphs: Sequence[TfliteGraph], original: bytes = b"") -> bytes:
    return _FlatbufferWriter(original).model(graphs)


class _FlatbufferWriter:
    def __init__(self, original: bytes) -> None:
        self._builder = builder = flatbuffers.Builder(len(original) + (1 << 20))
        self._has_original = bool(original)
        self._padding = -len(original) % _ALIGNMENT
        builder.Prep(_ALIGNMENT, 0)
        builder.Pad(self._padding)
        self._start = builder.CreateByteVector(original) - 4
        self._buffers = [self._table("Buffer")]
        self._codes: Dict[Tuple[int, str], int] = {}

    def model(self, graphs: Sequence[TfliteGraph]) -> bytes:
        subgraphs = self._tables([self._graph(graph) for graph in graphs])
        codes = [
            self._table(
                "OperatorCode",
                DeprecatedBuiltinCode=min(code, 127),
                BuiltinCode=code,
                CustomCode=custom or None,
                Version=2 if code == _CODES["BROADCAST_TO"] else 1,  # the first that TFLite runs
            )
            for code, custom in self._codes
        ]
        vectors = {"OperatorCodes": self._tables(codes), "Buffers": self._tables(self._buffers)}
        model = self._table("Model", Version=3, Subgraphs=subgraphs, **vectors)
        self._builder.Finish(model, b"TFL3")
        whole = memoryview(self._builder.Bytes)
        return bytes(whole[self._builder.Head() : len(whole) - self._padding])

    def _graph(self, graph: TfliteGraph) -> int:
        used = [tensor for each in graph.operators for tensor in each.operands + each.outputs]
        tensors = dict.fromkeys(graph.inputs + used + graph.outputs)
        numbers = {tensor: number for number, tensor in enumerate([None, *tensors], -1)}
        return self._table(
            "SubGraph",
            Tensors=self._tables([self._tensor(tensor) for tensor in tensors]),
            Operators=self._tables([self._operator(each, numbers) for each in graph.operators]),
            **_ends(graph, numbers),
        )

    def _tensor(self, tensor: TfliteTensor) -> int:
        shape = tensor.shape or []
        if not tensor.settled and (len(shape) < 2 or None in shape[1:]):
            shape = []  # importers infer an empty shape
        if tensor.buffer and self._has_original:
            self._buffers.append(self._kept(tensor.buffer._tab.Pos))
        elif tensor.data is not None:
            self._builder.Prep(_ALIGNMENT, len(tensor.data))
            data = self._builder.CreateByteVector(bytes(tensor.data))
            self._buffers.append(self._table("Buffer", Data=data))
        quantisation = None
        if tensor.quantised:
            quantisation = self._table(
                "QuantizationParameters",
                Scale=np.array(tensor.scales, "float32"),
                ZeroPoint=np.resize(np.array(tensor.zero_points, "int64"), len(tensor.scales)),
                QuantizedDimension=tensor.axis,
            )
        sparsity = tensor.table and tensor.table.Sparsity()
        return self._table(
            "Tensor",
            Shape=np.array([1 if size is None else size for size in shape], "int32"),
            Type=_TYPES.get(tensor.dtype),
            Buffer=0 if tensor.data is None else len(self._buffers) - 1,
            Name=tensor.name,
            Quantization=quantisation,
            IsVariable=tensor.variable,
            Sparsity=sparsity and self._kept(sparsity._tab.Pos),
        )

    def _operator(self, operator: TfliteOperator, numbers: Dict[Any, int]) -> int:
        op = OPAQUE if operator.opaque else operator.op
        code = (_CODES[op], "") if op in _CODES else (_CODES["CUSTOM"], op)
        content = _ends(operator, numbers)
        if name := operator.options_table:
            options = {fields(name)[key]: value for key, value in operator.options.items()}
            content["BuiltinOptions"] = self._table(name, **options)
            content["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, name)
        if operator.table and operator.table.CustomOptionsLength():
            content["CustomOptions"] = operator.table.CustomOptionsAsNumpy()
        if operator.table and (slot := operator.table._tab.Offset(4 + 2 * _OPTIONS_2)):
            own = operator.table._tab
            content["BuiltinOptions2"] = self._kept(own.Indirect(own.Pos + slot))
            kind = own.GetSlot(4 + 2 * _OPTIONS_2_TYPE, 0, number_types.Uint8Flags)
            content["BuiltinOptions2Type"] = kind
        index = self._codes.setdefault(code, len(self._codes))
        return self._table("Operator", OpcodeIndex=index, **content)

    def _kept(self, position: int) -> int:
        """A reference to a table of the user's file."""
        return self._start - position

    def _table(self, name: str, **content: Any) -> int:
        builder = self._builder
        for key, value in content.items():
            if isinstance(value, np.ndarray):
                content[key] = builder.CreateNumpyVector(value)
            elif isinstance(value, (str, bytes)):
                content[key] = builder.CreateString(value)
        getattr(tflite, f"{name}Start")(builder)
        for key, value in content.items():
            if value is not None:
                getattr(tflite, f"{name}Add{key}")(builder, value)
        return builder.EndObject()

    def _tables(self, tables: List[int]) -> int:
        self._builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self._builder.PrependUOffsetTRelative(table)
        return self._builder.EndVector()


def _ends(owner: Any, numbers: Dict[Any, int]) -> Dict[str, Any]:
    sides = {"Inputs": owner.inputs, "Outputs": owner.outputs}
    return {side: np.array([numbers[t] for t in sides[side]], "int32") for side in sides}
