"""A TFLite file in TensorFlow's interpreter, without delegates."""

from __future__ import annotations

from typing import Any, Dict, List, Sequence

import numpy as np
import tensorflow as tf
import tflite

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.frontends.tflite import tflite_file
from partdiff.worker.frontends.tflite.tflite_graph import TfliteGraph, TfliteOperator, TfliteTensor
from partdiff.worker.frontends.tflite.tflite_write import write
from partdiff.worker.numerics.runtimes.file_graph import FileGraph, OpenFile, Session
from partdiff.worker.numerics.runtimes.messages import FileInput, Precision, QuantisationParameters
from partdiff.worker.process.journal import Journal


def open_file(request: ModelRequest, journal: Journal) -> OpenFile:
    file = tflite_file.File(request, journal)
    graph = TfliteFileGraph(file)
    keys = {tensor: key for key, tensor in file.signature_keys.items()}
    names = [keys.get(tensor, tensor) for tensor in graph.outputs]
    return OpenFile("the TFLite interpreter of TensorFlow", tf, [graph], names, [])


class TfliteFileGraph(FileGraph):
    def __init__(self, file: tflite_file.File) -> None:
        self._file, main = file, file.main
        declared = {tensor.name: list(tensor.shape or ()) for tensor in main.inputs}
        file.settle_inputs()
        self.inputs = {}
        for tensor in main.inputs:
            in_use = [size or 1 for size in file.source.inputs[tensor.name]]
            own = declared[tensor.name] or [None] * len(in_use)
            self.inputs[tensor.name] = FileInput(tensor.name, tensor.dtype, [*own], in_use)
        self.outputs = [tensor.name for tensor in main.outputs]
        used = [t for each in main.operators for t in each.operands + each.outputs]
        self._tensors = {tensor.name: tensor for tensor in (*main.inputs, *used, *main.outputs)}
        self.steps = tflite_file.steps(main.operators)
        made = {*self.inputs, *(name for step in self.steps for name in step.writes)}
        self.steps += [
            DataflowNode(name, "", (), [name]) for name in self._tensors if name not in made
        ]
        # The interpreter would also run an operator that no output needs, and that TVM never saw.
        first = tflite.Model.GetRootAsModel(file.content, 0).Subgraphs(0)
        is_cut = file.request.outputs or len(main.inputs) != first.InputsLength()
        has_all = len(main.operators) == first.OperatorsLength()
        self._runs_as_it_is = has_all and len(file.graphs) == 1 and not is_cut

    def precision(self) -> Precision:
        tensors = self._tensors.values()
        if any(tensor.quantised for tensor in tensors):
            return "quantised"
        return "float16" if any(tensor.dtype == "float16" for tensor in tensors) else "float"

    def quantisation(self) -> Dict[str, QuantisationParameters]:
        return {
            name: QuantisationParameters(tensor.scales[0], sum(tensor.zero_points), tensor.dtype)
            for name, tensor in self._tensors.items()
            if tensor.quantised and len(tensor.scales) == 1 and tensor.data is None
        }

    def spelling(self, step: int) -> bytes:
        operators, tensors = self._file.main.operators, self._tensors
        if step >= len(operators):
            tensor = tensors[self.steps[step].name]
            content = b"" if tensor.data is None else bytes(tensor.data)
            return repr((_described(tensor), tensor.stored_shape)).encode() + content
        operator, table = operators[step], operators[step].table
        options = {key: np.asarray(value).tolist() for key, value in operator.options.items()}
        # Other options, and other subgraphs, are not read here. They are the same in one file.
        unread = table.CustomOptionsLength() or table.BuiltinOptions2Type() or self._file.graphs[1:]
        ends = [each and _described(each) for each in (*operator.inputs, *operator.outputs)]
        return repr((operator.op, options, ends)).encode() + self._file.content * bool(unread)

    def session(self, steps: Sequence[int], dtypes: Dict[str, str], wanted: List[str]) -> Session:
        file, content = self._file, self._file.content
        from_inputs = set(dtypes) == set(self.inputs)
        if not (from_inputs and self._runs_as_it_is):
            operators = [file.main.operators[at] for at in steps if at < len(file.main.operators)]
            starts, ends = ([self._tensors[name] for name in names] for names in (dtypes, wanted))
            part = TfliteGraph(starts, ends, file.main.operators if from_inputs else operators)
            # An interpreter keeps its flatbuffer, and there is one for each part.
            is_plain = not file.graphs[1:] and all(map(_is_written_in_full, part.operators))
            content = write([part, *file.graphs[1:]], b"" if is_plain else content)
        resolver = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = tf.lite.Interpreter(
            model_content=content,
            experimental_preserve_all_tensors=True,
            experimental_op_resolver_type=resolver,
        )
        numbers = {each["name"]: each["index"] for each in interpreter.get_tensor_details()[::-1]}
        if content is file.content:  # a name that the file has twice, or not at all, was changed
            numbers.update((name, self._file.numbers[name]) for name in (*dtypes, *wanted))

        def run(given: Dict[str, Any]) -> List[Any]:
            for name, array in given.items():
                interpreter.resize_tensor_input(numbers[name], array.shape)
            interpreter.allocate_tensors()
            interpreter.reset_all_variables()
            for name, array in given.items():
                interpreter.set_tensor(numbers[name], array)
            interpreter.invoke()
            return [interpreter.get_tensor(numbers[name]) for name in wanted]

        return run


def _is_written_in_full(operator: TfliteOperator) -> bool:
    """Whether the writer needs no reference to the user's file for it."""
    is_sparse = any(tensor.table and tensor.table.Sparsity() for tensor in operator.operands)
    return not is_sparse and not (operator.table and operator.table.BuiltinOptions2Type())


def _described(tensor: TfliteTensor) -> object:
    return tensor.dtype, tensor.scales, tensor.zero_points, tensor.axis, tensor.variable
