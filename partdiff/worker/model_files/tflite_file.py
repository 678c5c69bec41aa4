"""Reads a TFLite file into a flatbuffer that is sorted, cut and shaped."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any, Container, Dict, List, Optional

import tflite

from partdiff.catalog.requests import ModelRequest
from partdiff.errors import PartdiffError
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import ceilings, input_shapes
from partdiff.worker.model_files import tflite_edit as edit
from partdiff.worker.model_files.dataflow import Step, needed, require_operators
from partdiff.worker.model_files.names import as_text, listed, unused
from partdiff.worker.model_files.source import Shape, Source

_BUILTIN = {code: name for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()}
_FLOATS = (tflite.TensorType.FLOAT32, tflite.TensorType.FLOAT16)


def read_tflite(
    request: ModelRequest, journal: Journal, supported: Optional[Container[str]] = None
) -> Source:
    """A node goes by the name of its first result. Only the first subgraph is kept."""
    journal.version("tflite", str(tflite.__version__))
    try:
        return _File(request, journal).read(supported)
    except (struct.error, IndexError, TypeError):  # what flatbuffers makes of a bad offset
        raise ceilings.damaged(request.path, "it refers to data that it does not hold") from None


def declared_shape(tensor: Any, batch: Optional[int] = None) -> Shape:
    """The signature, where there is one: the stored shape has 1 for each unknown size."""
    field = "ShapeSignature" if tensor.ShapeSignatureLength() else "Shape"
    sizes = map(getattr(tensor, field), range(getattr(tensor, f"{field}Length")()))
    return [size if size > 0 else None if axis else batch for axis, size in enumerate(sizes)]


class _File:
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal, self._path = request, journal, request.path
        self._buffer = bytearray(Path(request.path).read_bytes())
        self._model = tflite.Model.GetRootAsModel(self._buffer, 0)
        if not self._model.SubgraphsLength():
            raise ceilings.damaged(self._path, "it holds no graph")
        self._graph = self._model.Subgraphs(0)
        ceilings.require(self._path, self._graph.OperatorsLength(), ceilings.NODES, "nodes")
        ceilings.require(self._path, self._graph.TensorsLength(), 4 * ceilings.NODES, "tensors")
        self._tensors: Dict[str, Any] = {}
        for index in range(self._graph.TensorsLength()):
            tensor = self._graph.Tensors(index)
            name = unused(as_text(tensor.Name() or f"tvmgen_tensor_{index}"), self._tensors)
            if name.encode() != tensor.Name():  # importers tell tensors apart by name
                edit.set_text(self._buffer, tensor, edit.TENSOR_NAME, name)
            self._tensors[name] = tensor
        self._names = list(self._tensors)

    def read(self, supported: Optional[Container[str]]) -> Source:
        graph, request = self._graph, self._request
        every = [self._step(graph.Operators(index)) for index in range(graph.OperatorsLength())]
        fed = self._named(graph, "Inputs")
        computed = [name for step in every for name in step.writes]
        tables = [{name: name for name in fed + computed}, self._signature()]
        given = input_shapes.given_shapes(request, tables)
        outputs = input_shapes.chosen_outputs(request, tables) or self._named(graph, "Outputs")
        if not outputs:
            raise PartdiffError(
                f"{self._path}: this model has no outputs. Pass --output-node NAME."
            )
        order = needed(
            self._path, every, outputs, set(self._names).difference(computed).union(given)
        )
        steps = [every[index] for index in order]
        if supported is not None:
            lacking = {i: [step] for i, step in enumerate(steps) if step.op not in supported}
            require_operators(self._path, "TFLite", steps, lacking)
            self._refuse_dynamic_range(steps)
        used = {name for step in steps for name in step.reads}.union(outputs)
        declared = {name: self._declared(name) for name in (*fed, *given) if name in used}
        inputs = input_shapes.settle(declared, given, request, self._journal)
        resized = any(given[name] != self._shape(name) for name in inputs if name in given)
        shapes = {} if resized else {n: self._declared(n) for n in computed if self._shape(n)}
        from_subgraphs = {name for s in steps if s.op in ("IF", "WHILE") for name in s.writes}
        for name in computed:
            stale = resized or None in self._declared(name)[1:]
            if stale and name not in from_subgraphs:  # importers infer an empty shape
                edit.set_integers(self._buffer, self._tensors[name], edit.TENSOR_SHAPE, [])
        self._rewrite(inputs, outputs, sorted(order) if _is_sorted(every) else order)
        return Source(
            bytes(self._buffer),
            inputs,
            outputs,
            {step.name: step.op for step in steps},
            {step.name: shapes[step.name] for step in steps if step.name in shapes},
            [shapes.get(name) for name in outputs],
            {", ".join(step.writes): step.name for step in steps if len(step.writes) > 1},
        )

    def _rewrite(self, inputs: Dict[str, Shape], outputs: List[str], order: List[int]) -> None:
        for name, shape in inputs.items():
            sizes = [size or 1 for size in shape]
            edit.set_integers(self._buffer, self._tensors[name], edit.TENSOR_SHAPE, sizes)
        for field, names in ((edit.SUBGRAPH_INPUTS, inputs), (edit.SUBGRAPH_OUTPUTS, outputs)):
            edit.set_integers(self._buffer, self._graph, field, list(map(self._names.index, names)))
        edit.keep_tables(self._buffer, self._graph, edit.SUBGRAPH_OPERATORS, order)
        edit.keep_tables(self._buffer, self._model, edit.MODEL_SUBGRAPHS, [0])
        if self._model.SignatureDefsLength() > 1:
            self._journal.caveat("The file has several signatures; the first was imported.")

    def _signature(self) -> Dict[str, str]:
        """The converter's tensor names are its own; the signature has the user's."""
        keys = {}
        for signature in map(self._model.SignatureDefs, range(self._model.SignatureDefsLength())):
            entries = [*map(signature.Outputs, range(signature.OutputsLength()))]
            entries += map(signature.Inputs, range(signature.InputsLength()))
            for entry in entries if signature.SubgraphIndex() == 0 else ():
                keys[as_text(entry.Name() or "")] = self._names[entry.TensorIndex()]
        return keys

    def _named(self, table: Any, field: str) -> List[str]:
        indices = map(getattr(table, field), range(getattr(table, f"{field}Length")()))
        return [self._names[index] for index in indices if index >= 0]

    def _step(self, operator: Any) -> Step:
        code = self._model.OperatorCodes(operator.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        op = _BUILTIN.get(number, f"builtin operator {number}")
        if op == "CUSTOM":
            op = as_text(code.CustomCode() or op)
        writes = self._named(operator, "Outputs")
        return Step(writes[0] if writes else op, op, self._named(operator, "Inputs"), writes)

    def _shape(self, name: str) -> Shape:
        tensor = self._tensors[name]
        return [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]

    def _declared(self, name: str) -> Shape:
        return declared_shape(self._tensors[name])

    def _refuse_dynamic_range(self, steps: List[Step]) -> None:
        def is_float(name: str) -> bool:
            return self._tensors[name].Type() in _FLOATS

        def is_quantised(name: str) -> bool:
            quantisation = self._tensors[name].Quantization()
            return not is_float(name) and quantisation and quantisation.ScaleLength() > 0

        mixed = [
            step.name
            for step in steps
            if any(map(is_quantised, step.reads[1:]))
            and is_float(step.reads[0])
            and all(map(is_float, step.writes))
        ]
        if mixed:
            raise PartdiffError(
                f"{self._path}: TVM's TFLite importer lacks dynamic range quantisation (integer "
                f"weights with float activations), which is used at {listed(mixed)}. Convert the "
                "model as float, or with a representative dataset for full integer quantisation."
            )


def _is_sorted(steps: List[Step]) -> bool:
    written = {name: index for index, step in enumerate(steps) for name in step.writes}
    return all(written.get(name, -1) < i for i, step in enumerate(steps) for name in step.reads)
