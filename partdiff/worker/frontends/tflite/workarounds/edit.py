"""What a workaround may ask about a graph, and how it writes the operators that replace one."""

from __future__ import annotations

from typing import Any, Callable, Container, Dict, List, NamedTuple, Optional

import numpy as np

from partdiff.worker.frontends import size_arithmetic as arithmetic
from partdiff.worker.frontends.faults import Faults
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.source import Shape
from partdiff.worker.frontends.tflite.tflite_file import File
from partdiff.worker.frontends.tflite.tflite_graph import (
    OPTIONS,
    TfliteGraph,
    TfliteOperator,
    TfliteTensor,
    upstream,
)

_TABLES = {name.lower(): name for name in OPTIONS.values()}


class Importer(NamedTuple):
    engine: str
    operators: Container[str]
    quantised: Optional[Container[str]]
    """The operators that may have quantised tensors, if the importer has such a list."""
    output_shapes: Callable[[TfliteGraph], List[Optional[Shape]]]


class Edit:
    def __init__(self, file: File, graph: TfliteGraph, importer: Importer, faults: Faults) -> None:
        self.file, self.graph, self.importer, self.faults = file, graph, importer, faults
        self.relay = importer.engine == "relay"
        self.done: List[TfliteOperator] = []
        """The operators that need no more work. Those in `made` replace the current one."""
        self.made: List[TfliteOperator] = []
        self.moved: Dict[TfliteTensor, TfliteTensor] = {}
        self.reals: Dict[TfliteTensor, TfliteTensor] = {}
        """Quantised constants as float, so that shared weights stay shared."""
        self.node = ""
        self._producers: Dict[TfliteTensor, TfliteOperator] = {}
        self._values: Dict[TfliteTensor, Any] = {}
        self.first_named = {t.table.Name(): t for t in reversed(graph.inputs)}
        """The input or result that importers take each name of the user's file for."""

    def accept(self, operator: TfliteOperator) -> None:
        self.done.append(operator)
        self._producers.update(dict.fromkeys(operator.outputs, operator))
        for tensor in operator.outputs:
            self.first_named.setdefault(tensor.table and tensor.table.Name(), tensor)

    def name(self, stem: str) -> str:
        name = unused(f"{stem}/{len(self.file.taken)}", self.file.taken)
        self.file.taken.add(name)
        return name

    def constant(self, value: Any, dtype: str = "") -> TfliteTensor:
        array = np.asarray(value)
        dtype = dtype or ("float32" if array.dtype.kind == "f" else "int32")
        data = array.astype(dtype).tobytes()
        return TfliteTensor(self.name(self.node), dtype, list(array.shape), settled=True, data=data)

    def like(self, tensor: TfliteTensor) -> TfliteTensor:
        """A new tensor of that type, whose shape the importer will infer."""
        scaled = {"scales": tensor.scales, "zero_points": tensor.zero_points}
        return TfliteTensor(self.name(self.node), tensor.dtype, **scaled)  # type: ignore[arg-type]

    def emit(self, op: str, *operands: Any, to: Any = None, **options: Any) -> TfliteTensor:
        """Numbers become constants. The result goes `to` a tensor, or to a new one of a dtype."""
        inputs = [
            each if isinstance(each, TfliteTensor) else self.constant(each) for each in operands
        ]
        if not isinstance(to, TfliteTensor):
            to = TfliteTensor(self.name(self.node), to) if to else self.like(inputs[0])
        key = "reducer" if op.startswith("REDUCE") else op.replace("_", "").lower()
        table = _TABLES.get(f"{key}options", "") if op != "CAST" else ""
        self.made.append(TfliteOperator(op, list(inputs), [to], options, table, self.node))
        return to

    def keep(self, operator: TfliteOperator) -> TfliteTensor:
        """Have the operator write a new tensor, from which its result is yet to be made."""
        operator.outputs = [self.like(operator.outputs[0])]
        self.made.append(operator)
        return operator.outputs[0]

    def make_opaque(self, operator: TfliteOperator) -> None:
        """A result whose sizes the file leaves open has those of an operand that looks alike."""
        operator.opaque = True
        for result in operator.outputs:
            twin = next(
                (t for t in operator.operands if t.stored_shape == result.stored_shape), None
            )
            if not result.settled and twin and result.stored_shape:
                result.shape = self.shape(twin)
            elif result.shape and result.shape[0] is None and self.graph.inputs:
                result.shape = [*(self.graph.inputs[0].shape or [None])[:1], *result.shape[1:]]

    def warn(self, operator: TfliteOperator, sentence: str) -> None:
        self.faults.warn(sentence, operator.node, self.file.source.ops[operator.node])

    def rank(self, tensor: TfliteTensor) -> int:
        return len(tensor.shape or self.shape(tensor))

    def shape(self, tensor: TfliteTensor) -> Shape:
        """Where the file leaves sizes open, TVM infers them from the nearest that it gives."""
        if not tensor.settled:
            open_ = [each for each in self.done if not all(map(_is_a_start, each.outputs))]
            part = upstream(open_, [tensor])
            made = [result for each in part for result in each.outputs]
            reads = [t for each in part for t in each.operands if t.data is None and not t.variable]
            starts = [t for t in dict.fromkeys(self.graph.inputs + reads) if t not in made]
            shapes = self.importer.output_shapes(TfliteGraph(starts, made, part)) if made else []
            for result, shape in zip(made, shapes):
                result.shape, result.settled = shape, True
        return tensor.shape or []

    def value(self, tensor: TfliteTensor) -> Optional[Any]:
        """A constant, or the result of arithmetic on constants and sizes. NaN is unknown."""
        if tensor not in self._values:
            maker = None if tensor.quantised else self._producers.get(tensor)
            self._values[tensor] = self.result(maker, tensor) if maker else known(tensor)
        return self._values[tensor]

    def result(self, operator: TfliteOperator, tensor: TfliteTensor) -> Optional[Any]:
        if operator.op == "SHAPE":
            return arithmetic.as_value(self.shape(operator.inputs[0]))
        if operator.op == "RANK":
            return arithmetic.as_value(self.rank(operator.inputs[0]))
        return result_of(operator, tensor, self.value)


def known(tensor: TfliteTensor) -> Optional[Any]:
    plain = (
        tensor.dtype in ("int32", "int64", "bool", "float32", "float16") and not tensor.quantised
    )
    return arithmetic.as_value(tensor.array) if plain and tensor.data is not None else None


def result_of(
    operator: TfliteOperator, tensor: TfliteTensor, value: Callable[[TfliteTensor], Any]
) -> Optional[Any]:
    op = "CAST" if operator.op == "DEQUANTIZE" else operator.op
    if not arithmetic.knows(op):
        return None
    operands = []
    for operand in operator.operands:
        operands.append(value(operand))
        if operands[-1] is None:
            return None
    position = operator.outputs.index(tensor)
    return arithmetic.evaluate(op, operands, operator.options, tensor.dtype, position)


def _is_a_start(tensor: TfliteTensor) -> bool:
    """Whole numbers may be sizes, whose values matter."""
    return tensor.settled and tensor.dtype not in ("int32", "int64")
