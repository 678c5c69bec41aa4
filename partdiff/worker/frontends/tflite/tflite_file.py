"""Reads a TFLite file into a graph that is sorted, cut and shaped."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any, Dict, List, Set

import tflite

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.joined_names import shortened
from partdiff.worker.frontends import ceilings, input_shapes
from partdiff.worker.frontends.dataflow import DataflowNode, needed
from partdiff.worker.frontends.names import as_text, listed
from partdiff.worker.frontends.source import Source
from partdiff.worker.frontends.tflite.tflite_graph import TfliteOperator, TfliteTensor, parse
from partdiff.worker.process.journal import Journal

_STATEFUL = ("VAR_HANDLE", "HASHTABLE")

_LAYERS = ("CONV_2D", "CONV_3D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")


class File:
    """A node goes by the name of its first result."""

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        journal.version("tflite", str(tflite.__version__))
        self.request, self._journal, self.path = request, journal, request.path
        self.content = Path(request.path).read_bytes()
        self.taken: Set[str] = set()
        try:
            self._read(tflite.Model.GetRootAsModel(self.content, 0))
        except (struct.error, IndexError, TypeError, ValueError):  # a bad offset, to flatbuffers
            raise ceilings.damaged(self.path, "it refers to data that it does not hold") from None

    def _read(self, model: Any) -> None:
        tables = list(map(model.Subgraphs, range(model.SubgraphsLength())))
        if not tables:
            raise ceilings.damaged(self.path, "it holds no graph")
        nodes = sum(table.OperatorsLength() for table in tables)
        ceilings.require(self.path, nodes, ceilings.NODES, "nodes")
        count = sum(table.TensorsLength() for table in tables)
        ceilings.require(self.path, count, 4 * ceilings.NODES, "tensors")
        signature = self._signature(model)
        first = signature.SubgraphIndex() if signature else 0
        self.main, tensors = parse(model, first, self.taken)
        # Operators name subgraphs by number, and importers start at the first.
        self.graphs = [
            self.main if index in (0, first) else parse(model, index, self.taken)[0]
            for index in range(len(tables))
        ]
        keys = {}
        if signature:  # the converter's tensor names are its own; the signature has the user's
            entries = [*map(signature.Outputs, range(signature.OutputsLength()))]
            entries += map(signature.Inputs, range(signature.InputsLength()))
            keys = {as_text(e.Name() or ""): tensors[e.TensorIndex()].name for e in entries}
        self.signature_keys = keys
        self.numbers = {tensor.name: number for number, tensor in enumerate(tensors)}
        self.source = self._cut({tensor.name: tensor for tensor in tensors}, keys)

    def _signature(self, model: Any) -> Any:
        every = map(model.SignatureDefs, range(model.SignatureDefsLength()))
        keyed = {as_text(signature.SignatureKey() or ""): signature for signature in every}
        first = min(keyed, key=lambda key: keyed[key].SubgraphIndex(), default="")
        key = "serving_default" if "serving_default" in keyed else first
        self.signatures = len(keyed)
        if len(keyed) > 1:
            self._journal.caveat(f"Of the signatures {listed(keyed)}, '{key}' was imported.")
        return keyed.get(key)

    def _cut(self, tensors: Dict[str, TfliteTensor], keys: Dict[str, str]) -> Source:
        graph, request = self.main, self.request
        every = steps(graph.operators)
        fed = [tensor.name for tensor in graph.inputs]
        computed = [name for step in every for name in step.writes]
        layers = {op.node: op.op for op in graph.operators if op.op.endswith(_LAYERS)}
        as_reported = {short: name for name, short in shortened(fed + computed, layers).items()}
        tables = [{name: name for name in fed + computed}, keys, as_reported]
        self._given = input_shapes.given_shapes(request, tables)
        outputs = input_shapes.chosen_outputs(request, tables) or [t.name for t in graph.outputs]
        if not outputs:
            raise PartdiffError(f"{self.path}: this model has no outputs. Pass --output-node NAME.")
        available = set(tensors).difference(computed).union(self._given)
        order = needed(self.path, every, outputs, available)
        if any(every[index].op in _STATEFUL for index in order):  # these are set without a result
            setters = [index for index, step in enumerate(every) if not step.writes]
            reads = [name for index in setters for name in every[index].reads]
            order = needed(self.path, every, outputs + reads, available) + setters
        order = sorted(order) if _is_sorted(every) else order
        graph.operators = [graph.operators[index] for index in order]
        used = {name for index in order for name in every[index].reads}.union(outputs)
        graph.inputs = [tensors[n] for n in dict.fromkeys([*fed, *self._given]) if n in used]
        graph.outputs = [tensors[name] for name in outputs]
        ops = {each.node: each.op for part in self.graphs for each in part.operators}
        return Source(self.content, {}, outputs, ops)

    def settle_inputs(self) -> None:
        graph, source, given = self.main, self.source, self._given
        declared = {tensor.name: tensor.shape for tensor in graph.inputs}
        source.inputs = input_shapes.settle(declared, given, self.request, self._journal)
        self.resized = any(
            given.get(t.name, t.stored_shape) != t.stored_shape for t in graph.inputs
        )
        for operator in graph.operators:
            for tensor in operator.outputs if self.resized else ():
                tensor.shape, tensor.settled = [None] * len(tensor.stored_shape), False
            if not self.resized and operator.outputs and operator.outputs[0].shape:
                source.shapes[operator.node] = operator.outputs[0].shape
        source.output_shapes = [None if self.resized else t.shape or None for t in graph.outputs]
        for tensor in graph.inputs:
            tensor.shape, tensor.settled = source.inputs[tensor.name], True


def steps(operators: List[TfliteOperator]) -> List[DataflowNode]:
    return [
        DataflowNode(
            each.node, each.op, [t.name for t in each.operands], [t.name for t in each.outputs]
        )
        for each in operators
    ]


def _is_sorted(steps: List[DataflowNode]) -> bool:
    written = {name: index for index, step in enumerate(steps) for name in step.writes}
    return all(written.get(name, -1) < i for i, step in enumerate(steps) for name in step.reads)
