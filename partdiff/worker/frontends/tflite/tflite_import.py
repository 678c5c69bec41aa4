"""Takes a TFLite file through one of TVM's importers. Relay's and Relax's are built alike."""

from __future__ import annotations

import abc
import traceback
from typing import Any, Callable, Container, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import tflite

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends.dataflow import require_operators
from partdiff.worker.frontends.faults import Faults, countable, failed_at, refuses
from partdiff.worker.frontends.source import Shape, mention_stand_ins
from partdiff.worker.frontends.tflite import tflite_patches as patches
from partdiff.worker.frontends.tflite.tflite_file import File, steps
from partdiff.worker.frontends.tflite.tflite_graph import TfliteGraph, TfliteOperator
from partdiff.worker.frontends.tflite.tflite_write import OPAQUE, write
from partdiff.worker.frontends.tflite.workarounds import CONTROL_FLOW, RESPELLED, work_around
from partdiff.worker.frontends.tflite.workarounds.edit import Edit, Importer
from partdiff.worker.frontends.tflite.workarounds.quantised import is_per_channel_dense
from partdiff.worker.process.journal import Journal

_NO_INPUT_TYPES = ("float64", "bfloat16", "complex128", "uint16", "int4")
_CALLERS = ("IF", "WHILE", "CALL", "STABLEHLO_")


class Handover(NamedTuple):
    """All that TVM's `from_tflite` is given. The buffer names the dtypes and the outputs."""

    buffer: bytes
    """A header, followed by the user's file."""
    shapes: Dict[str, Shape]
    patches: List[Callable[[Any], None]]
    """To be called on the OperatorConverter, once it is made."""


class TfliteImport(abc.ABC):
    engine: str
    operators: Container[str]
    quantised: Optional[Container[str]] = None

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal = request, journal
        self.faults, self.file = Faults(), File(request, journal)
        self._require(self.file.main, (*RESPELLED, *CONTROL_FLOW))
        self.file.settle_inputs()
        self._work_around(self.file.main)
        self._graphs = self._with_callees(self.file.main)
        for graph in self._graphs:
            if graph is not self.file.main:
                self._work_around(graph)
        if self.engine == "relay" and self.file.signatures > 1:
            fault = refuses("takes no file that has several signatures", "keep only this one")
            self.faults.add(fault, self.file.source.outputs[0], "SignatureDef")
        self.handover = self._handover(self._graphs)

    @abc.abstractmethod
    def convert(self, model: Any, shapes: Dict[str, Shape], prepare: Callable[[Any], Any]) -> Any:
        """The typed result of `from_tflite`. `prepare` gets its converter, and returns it."""

    @abc.abstractmethod
    def output_shapes(self, converted: Any) -> List[Optional[Shape]]: ...

    @abc.abstractmethod
    def typed(self, converter: Any, result: Any) -> Any:
        """One operator's result. Raises if its types do not fit."""

    @abc.abstractmethod
    def stand_in(
        self, kind: str, inputs: List[Any], types: List[Tuple[Shape, str]], holds: List[str]
    ) -> Any:
        """`holds` names the operators inside a branch or a loop."""

    def run(self, own_name: Callable[[str], str] = str) -> Any:
        """`own_name` is for a file that was converted from the user's."""
        try:
            converted = self._convert(self._graphs, self.handover, careful=False)
        except Exception:  # types are checked late, so the fault may lie in any operator before
            traceback.print_exc(limit=-3)
            self._require_input_types()
            converted = self._convert(self._graphs, self.handover, careful=True)
        self.faults.tell(self._journal, own_name)
        mention_stand_ins([own_name(op.node) for op in self._opaque(False)], self._journal)
        return converted

    def _require_input_types(self) -> None:
        for tensor in self.file.main.inputs:
            if tensor.dtype in _NO_INPUT_TYPES:
                raise PartdiffError(
                    f"{self.file.path}: TVM's TFLite importer takes no input of type "
                    f"{tensor.dtype} (at '{tensor.name}'). Export the model in float32."
                )

    def control_flow(self) -> List[str]:
        return [op.node for op in self._opaque(True)]

    def nodes(self) -> Dict[str, str]:
        """The user's node behind each tensor's name, and behind each list of results."""
        every = [(op.node, [t.name for t in op.outputs]) for op in self.file.main.operators]
        return {name: node for node, names in every for name in (*names, ", ".join(names))}

    def _opaque(self, flow: bool) -> List[TfliteOperator]:
        every = [op for graph in self._graphs for op in graph.operators if op.opaque]
        return [op for op in every if (op.op in CONTROL_FLOW and self.engine == "relay") == flow]

    def _with_callees(self, graph: TfliteGraph) -> List[TfliteGraph]:
        calls = any(op.op.startswith(_CALLERS) and not op.opaque for op in graph.operators)
        return [graph, *self.file.graphs[1:]] if calls else [graph]

    def _work_around(self, graph: TfliteGraph) -> None:
        def probe(part: TfliteGraph) -> List[Optional[Shape]]:
            graphs = self._with_callees(part)
            return self.output_shapes(self._convert(graphs, self._handover(graphs), careful=True))

        importer = Importer(self.engine, self.operators, self.quantised, probe)
        work_around(Edit(self.file, graph, importer, self.faults))
        self._require(graph, tuple(CONTROL_FLOW))

    def _require(self, graph: TfliteGraph, later: Sequence[str]) -> None:
        if not self._request.stand_in:
            every = steps(graph.operators)
            known = [step.op in self.operators or step.op in later for step in every]
            lacking = {index: [step] for index, step in enumerate(every) if not known[index]}
            shapes = {t.name: t.shape for op in graph.operators for t in op.outputs if t.settled}
            require_operators(self.file.path, "TFLite", every, lacking, shapes)

    def _handover(self, graphs: List[TfliteGraph]) -> Handover:
        needed: List[Callable[[Any], None]] = [patches.accept_constant_operands]
        if self.engine == "relay" and any(map(is_per_channel_dense, graphs[0].operators)):
            needed.append(patches.accept_per_channel_dense)
        shapes = {tensor.name: tensor.shape or [] for tensor in graphs[0].inputs}
        return Handover(write(graphs, self.file.content), shapes, needed)

    def _convert(self, graphs: List[TfliteGraph], handover: Handover, careful: bool) -> Any:
        remaining = iter(graphs[0].operators)

        def prepare(converter: Any) -> Any:
            for patch in handover.patches:
                patch(converter)
            converter.check_unsupported_ops = lambda: None  # done already, and by node
            for name, stock in {**converter.convert_map, OPAQUE: None}.items():
                converter.convert_map[name] = lambda op, stock=stock: self._operator(
                    converter, next(remaining), lambda: stock(op=op), careful
                )
            return converter

        return self.convert(
            tflite.Model.GetRootAsModel(handover.buffer, 0), handover.shapes, prepare
        )

    def _operator(
        self, converter: Any, op: TfliteOperator, stock: Callable[[], Any], careful: bool
    ) -> Any:
        if not op.opaque:
            try:
                result = self._watched(converter, op, stock)
                return self.typed(converter, result) if careful and result is not None else result
            except Exception as error:
                if not careful:
                    raise
                if not self._request.stand_in:
                    own = self.file.source.ops[op.node]
                    raise failed_at(self.file.path, op.node, own, error) from None
                op.opaque = True
        table = converter.exp_tab
        inputs = [table.get_expr(t.name) for t in op.operands if table.has_expr(t.name)]
        types = [(tensor.shape or [], countable(tensor.dtype)) for tensor in op.outputs]
        kind = CONTROL_FLOW.get(op.op, op.op)
        return self.stand_in(kind, inputs, types, self._operators_in(op)) if types else None

    def _operators_in(self, op: TfliteOperator) -> List[str]:
        """Those of the subgraphs that a branch or a loop calls, at any depth."""
        found: List[str] = []
        seen: Set[int] = set()
        pending = [op]
        while pending:
            caller = pending.pop()
            options = caller.options.items() if caller.op in CONTROL_FLOW else ()
            for index in {value for key, value in options if key.endswith("subgraph_index")} - seen:
                seen.add(index)
                pending += self.file.graphs[index].operators
                found += [inner.op for inner in self.file.graphs[index].operators]
        return found

    def _watched(self, converter: Any, op: TfliteOperator, stock: Callable[[], Any]) -> Any:
        """Notes where `accept_constant_operands` is needed."""
        patched = converter.get_expr

        def get_expr(index: int) -> Any:
            name = converter.subgraph.Tensors(index).Name().decode()
            if (
                op.table
                and not op.unrolled
                and any(t.name == name and t.buffer for t in op.operands)
            ):
                fault = refuses(
                    "fails on this constant operand", "let the converter accept constants"
                )
                self.faults.add(fault, op.node, op.op)
            return patched(index)

        converter.get_expr = get_expr
        try:
            return stock()
        finally:
            converter.get_expr = patched
