"""Takes an ONNX file through one of TVM's importers: mends it, and names each node that fails."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from partdiff.catalog.requests import ModelRequest
from partdiff.catalog.writing import FOLD_SHAPES
from partdiff.errors import PartdiffError
from partdiff.snapshot import ImporterFault
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import onnx_graphs as tools
from partdiff.worker.model_files.dataflow import Step, lacks, way_round
from partdiff.worker.model_files.names import listed
from partdiff.worker.model_files.onnx_blame import Importer, first_failure
from partdiff.worker.model_files.onnx_file import read_onnx
from partdiff.worker.model_files.onnx_mends import REVIEWED_OPSET
from partdiff.worker.model_files.onnx_mends.converters import converts
from partdiff.worker.model_files.onnx_mends.walk import Origin, Walk
from partdiff.worker.model_files.onnx_stand_ins import STAND_IN, drop_foreign_types, stand_in
from partdiff.worker.model_files.source import Source, mention_stand_ins

_FAILURES_IN_A_REFUSAL = 4
"""Each costs several imports to find."""


class _Failure(NamedTuple):
    node: str
    cause: str


def import_onnx(request: ModelRequest, journal: Journal, importer: Importer) -> Tuple[Source, Any]:
    """The source as TVM saw it, with the user's name on each node, and what `convert` gave."""
    source = read_onnx(request, journal, importer.engine)
    if tools.opset_of(source.model) > REVIEWED_OPSET:
        journal.caveat(
            f"The model has ONNX opset {tools.opset_of(source.model)}, and the import was checked "
            f"up to {REVIEWED_OPSET}. An operator that has changed since may be imported wrongly."
        )
    attempts = _Attempts(source, importer, request)
    result = attempts.run()
    attempts.tell(journal)
    return source, result


def tensors_in_use(
    request: ModelRequest, journal: Journal, engine: str
) -> Tuple[List[str], List[str]]:
    """The file's inputs and computed tensors that TVM's importer is given, and its outputs."""
    source = read_onnx(request, journal, engine)
    graph = source.model.graph
    names = [value.name for value in graph.input]
    names += [name for node in graph.node for name in node.output if name]
    Walk(source.model, engine).run()
    used = {name for node in graph.node for name in node.input}.union(source.outputs)
    return [name for name in names if name in used], source.outputs


class _Attempts:
    """Stands in for each node that fails and tries again, so that a refusal can list them all."""

    def __init__(self, source: Source, importer: Importer, request: ModelRequest) -> None:
        self._source, self._importer, self._request = source, importer, request
        self._graph = source.model.graph
        self._steps = [tools.step_of(node, node.name) for node in self._graph.node]
        self._walk = Walk(source.model, importer.engine, assume_types=True).run()
        self._lacking: List[Step] = []
        self._causes: Dict[Tuple[str, str], List[str]] = {}
        self._replaced: List[str] = []

    def run(self) -> Any:
        self._replace_known()
        result, failure = self._attempt()
        if failure and self._walk.run(fold=True, mend=False).changed:
            first, (result, failure) = failure, self._attempt()
            if not failure or failure.node != first.node:
                name, op = self._origin(first.node)
                stock = "fails on sizes or a branch that other nodes work out"
                self._walk.record(ImporterFault([name], op, "refuses", stock, FOLD_SHAPES))
        failures = 0
        while failure:
            node = next(node for node in self._graph.node if node.name == failure.node)
            if self._follows_a_guess(node):
                raise self._refusal(guessed=self._origin(node.name).name)
            self._note(node.name, f"fails with {failure.cause}")
            failures += 1
            enough = failures == _FAILURES_IN_A_REFUSAL and not self._request.stand_in
            if enough or node.op_type == STAND_IN:
                raise self._refusal(unseen_after=self._origin(node.name).name)
            self._replace(node)
            result, failure = self._attempt()
        if self._replaced and not self._request.stand_in:
            raise self._refusal()
        for node in _all_nodes(self._graph):
            node.name = self._origin(node.name).name
        return result

    def tell(self, journal: Journal) -> None:
        walk, source = self._walk, self._source
        for fault in walk.faults:
            fault.names = [
                name for name in dict.fromkeys(fault.names) if name not in self._replaced
            ]
            if fault.names:
                journal.importer_fault(fault)
                journal.applied(f"rewrote ONNX {fault.operator}: {fault.workaround}")
        for (op, difference), names in walk.inexact.items():
            journal.caveat(
                f"The import's values may differ from the model's at {op} {listed(names)}: "
                f"TVM {difference}."
            )
        mention_stand_ins(list(dict.fromkeys(self._replaced)), journal)
        if walk.assumed:
            journal.caveat(
                f"The file gives no shape for the results of {self._assumed()}, so that of the "
                "first input was assumed. Declare the real one in the graph's value_info."
            )
        for step in self._steps:
            if walk.facts.resized.intersection(step.writes[:1]):
                source.shapes[step.name] = walk.facts.shape(step.writes[0]) or []
        for position, name in enumerate(source.outputs):
            if name in walk.facts.resized:
                source.output_shapes[position] = walk.facts.shape(name)

    def _origin(self, name: str) -> Origin:
        return self._walk.origins.get(name) or Origin(name, self._source.ops.get(name, ""))

    def _assumed(self) -> str:
        return listed(self._origin(name).name for name in self._walk.assumed)

    def _note(self, name: str, cause: str) -> None:
        origin = self._origin(name)
        self._causes.setdefault((origin.op, cause), []).append(origin.name)

    def _replace_known(self) -> None:
        for node in self._graph.node:
            culprits = [
                inner
                for inner in tools.nodes_within(node)
                if inner.name in self._walk.refused
                or not converts(inner, self._importer.converters)
            ]
            for inner in culprits:
                name, op = self._origin(inner.name)
                if inner.name in self._walk.refused:
                    self._note(inner.name, self._walk.refused[inner.name])
                else:
                    within = "" if op == inner.op_type else f" within {op}"
                    self._lacking.append(Step(name, tools.operator(inner) + within, (), ()))
            if culprits:
                self._replace(node)
        if self._replaced:
            drop_foreign_types(self._graph)

    def _replace(self, node: Any) -> None:
        if self._walk.facts.assume(node):
            self._walk.assumed.append(node.name)
        self._replaced.append(self._origin(node.name).name)
        stand_in(node, self._origin(node.name).op, self._walk.facts)

    def _follows_a_guess(self, failing: Any) -> bool:
        doubtful: Set[str] = set()
        for node in self._graph.node:
            if node.name in self._walk.assumed or doubtful.intersection(tools.reads(node)):
                doubtful.update(node.output)
        return bool(doubtful.intersection(tools.reads(failing)))

    def _attempt(self) -> Tuple[Any, Optional[_Failure]]:
        nodes = _all_nodes(self._graph)
        names = [node.name for node in nodes]
        for node in nodes:  # for the spans
            node.name = self._origin(node.name).name
        try:
            return self._importer.convert(self._source.model, self._source), None
        except Exception as error:
            if not self._graph.node:
                raise
            position, cause = first_failure(self._source, self._importer, error)
        finally:
            for node, name in zip(nodes, names):
                node.name = name
        return None, _Failure(self._graph.node[position].name, cause)

    def _refusal(self, guessed: str = "", unseen_after: str = "") -> PartdiffError:
        said = [lacks("ONNX", self._lacking)] if self._lacking else []
        for (op, cause), names in self._causes.items():
            said.append(f"At {op} {listed(names)}, TVM's ONNX importer {cause.rstrip('.')}.")
        if guessed and self._request.stand_in:
            said.append(
                f"The file gives no shape for the results of {self._assumed()}, and with that of "
                f"the first input '{guessed}' fails. Declare the real one in its value_info."
            )
        names = [step.name for step in self._steps]
        lacking = {index for index, name in enumerate(names) if name in self._replaced}
        if unseen_after:
            lacking.update(range(names.index(unseen_after), len(names)))
        doubtful = guessed or self._walk.assumed
        shapes = {} if doubtful else {t: self._walk.facts.shape(t) for t in self._walk.facts.types}
        offer = not (guessed or self._request.stand_in)
        said.append(way_round(self._steps, lacking, shapes, stand_in=offer))
        return PartdiffError(f"{self._request.path}: {' '.join(said)}")


def _all_nodes(graph: Any) -> List[Any]:
    return [node for inner in tools.graphs(graph) for node in inner.node]
