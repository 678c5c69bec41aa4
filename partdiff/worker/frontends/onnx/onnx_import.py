"""Takes an ONNX file through one of TVM's importers, and names each node on which that fails."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import onnx

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import FOLD_SHAPES
from partdiff.snapshot import ImporterFault
from partdiff.worker.frontends.dataflow import DataflowNode, lacks, way_round
from partdiff.worker.frontends.faults import NodeImportError
from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.onnx import onnx_graphs as tools
from partdiff.worker.frontends.onnx.onnx_blame import OnnxImporter, first_failure
from partdiff.worker.frontends.onnx.onnx_file import read_onnx
from partdiff.worker.frontends.onnx.onnx_stand_ins import STAND_IN
from partdiff.worker.frontends.onnx.slow_import import advise_a_cut
from partdiff.worker.frontends.onnx.workarounds import REVIEWED_OPSET
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS
from partdiff.worker.frontends.onnx.workarounds.for_import import (
    ImportPlan,
    NodeOrigin,
    NodeTrouble,
    make_importable,
)
from partdiff.worker.frontends.source import Source, mention_stand_ins
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside

_FAILURES_IN_A_REFUSAL = 4
"""Each costs several imports to find."""


class _FailedNode(NamedTuple):
    node: str
    cause: str


def import_onnx(
    request: ModelRequest, journal: Journal, importer: OnnxImporter
) -> Tuple[Source, Any]:
    """The source as TVM saw it, with the user's name on each node, and what `convert` gave."""
    source = read_onnx(request, journal, importer.engine)
    if tools.opset_of(source.model) > REVIEWED_OPSET:
        journal.caveat(
            f"The model has ONNX opset {tools.opset_of(source.model)}, and the import was checked "
            f"up to {REVIEWED_OPSET}. An operator that has changed since may be imported wrongly."
        )
    advise_a_cut(source.model.graph, journal)
    attempts = _Attempts(source, importer, request, journal)
    result = attempts.run()
    attempts.tell()
    return source, result


def tensors_in_use(
    request: ModelRequest, journal: Journal, engine: str
) -> Tuple[List[str], List[str]]:
    """The file's inputs and computed tensors that TVM's importer is given, and its outputs."""
    source = read_onnx(request, journal, engine)
    graph = source.model.graph
    names = [value.name for value in graph.input]
    names += [name for node in graph.node for name in node.output if name]
    make_importable(source.model, ImportPlan(request, engine, [*CONVERTERS[engine]]), journal)
    used = {name for node in graph.node for name in node.input}.union(source.outputs)
    return [name for name in names if name in used], source.outputs


class _Attempts:
    """Stands in for each node that fails and tries again, so that a refusal can list them all."""

    def __init__(
        self, source: Source, importer: OnnxImporter, request: ModelRequest, journal: Journal
    ) -> None:
        self._source, self._importer, self._request = source, importer, request
        self._journal = journal
        self._steps = [tools.step_of(node, node.name) for node in source.model.graph.node]
        self._plan = ImportPlan(request, importer.engine, list(importer.converters))
        self._folding: List[ImporterFault] = []
        self._failures: List[NodeTrouble] = []
        self._take(source.model)

    def run(self) -> Any:
        """What the importer gave. Raises PartdiffError if a node needs a stand-in, unasked."""
        result, failure = self._attempt()
        while failure:
            if self._can_fold_constant(failure.node):
                result, failure = self._attempt_with_folded_constant(failure)
                continue
            if not self._plan.fold_shapes:
                result, failure = self._attempt_with_folded_shapes(failure)
                continue
            node = next(node for node in self._graph.node if node.name == failure.node)
            origin = self._origin(node.name)
            if self._follows_a_guess(node):
                raise self._refusal(guessed=origin.name)
            clause = f"fails with {failure.cause}"
            self._failures.append(NodeTrouble([origin.name], origin.op, clause))
            enough = len(self._failures) == _FAILURES_IN_A_REFUSAL and not self._request.stand_in
            if enough or node.op_type == STAND_IN:
                raise self._refusal(unseen_after=origin.name)
            self._plan.failed.append(node.name)
            self._follow_plan()
            result, failure = self._attempt()
        if self._changes.stood_in and not self._request.stand_in:
            raise self._refusal()
        for node in _all_nodes(self._graph):
            node.name = self._origin(node.name).name
        return result

    def tell(self) -> None:
        """Report what had to be done, and correct the source's shapes where they were wrong."""
        changes, source, journal = self._changes, self._source, self._journal
        for fault in [*changes.faults, *self._folding]:
            fault.names = [n for n in dict.fromkeys(fault.names) if n not in changes.stood_in]
            if fault.names:
                journal.importer_fault(fault)
                journal.applied(f"rewrote ONNX {fault.operator}: {fault.workaround}")
        for trouble in changes.inexact:
            journal.caveat(
                f"The import's values may differ from the model's at {trouble.op} "
                f"{listed(trouble.names)}: TVM {trouble.clause}."
            )
        mention_stand_ins(list(dict.fromkeys(changes.stood_in)), journal)
        if changes.assumed:
            journal.caveat(
                f"The file gives no shape for the results of {self._assumed()}, so that of the "
                "first input was assumed. Declare the real one in the graph's value_info."
            )
        resized = set(changes.resized)
        for step in self._steps:
            if resized.intersection(step.writes[:1]):
                source.shapes[step.name] = changes.shapes.get(step.writes[0]) or []
        for position, name in enumerate(source.outputs):
            if name in resized:
                source.output_shapes[position] = changes.shapes.get(name)

    def _follow_plan(self) -> None:
        """Make the model for the next attempt, starting again from the file."""
        self._take(read_onnx(self._request, Aside(self._journal), self._importer.engine).model)

    def _take(self, model: onnx.ModelProto) -> None:
        self._changes = make_importable(model, self._plan, self._journal)
        self._source.model = self._importer.lighten(model)
        self._graph = self._source.model.graph

    def _can_fold_constant(self, node: str) -> bool:
        is_new = self._origin(node).name not in self._plan.fold_nodes
        return is_new and node in self._changes.constant

    def _attempt_with_folded_constant(self, last: _FailedNode) -> Tuple[Any, Optional[_FailedNode]]:
        self._plan.fold_nodes.append(self._origin(last.node).name)
        self._follow_plan()
        return self._attempt()

    def _attempt_with_folded_shapes(self, first: _FailedNode) -> Tuple[Any, Optional[_FailedNode]]:
        origin = self._origin(first.node)
        self._plan.fold_shapes = True
        self._follow_plan()
        if not self._changes.has_folded:
            return None, first
        result, failure = self._attempt()
        if not failure or failure.node != first.node:
            stock = "fails on sizes or a branch that other nodes work out"
            self._folding = [ImporterFault([origin.name], origin.op, "refuses", stock, FOLD_SHAPES)]
        return result, failure

    def _origin(self, name: str) -> NodeOrigin:
        return self._changes.origins.get(name) or NodeOrigin(name, self._source.ops.get(name, ""))

    def _assumed(self) -> str:
        return listed(self._origin(name).name for name in self._changes.assumed)

    def _follows_a_guess(self, failing: onnx.NodeProto) -> bool:
        doubtful: Set[str] = set()
        for node in self._graph.node:
            if node.name in self._changes.assumed or doubtful.intersection(tools.reads(node)):
                doubtful.update(node.output)
        return bool(doubtful.intersection(tools.reads(failing)))

    def _attempt(self) -> Tuple[Any, Optional[_FailedNode]]:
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
        return None, _FailedNode(self._graph.node[position].name, cause)

    def _refusal(self, guessed: str = "", unseen_after: str = "") -> PartdiffError:
        missing = [DataflowNode(each.name, each.op, (), ()) for each in self._changes.lacking]
        said = [lacks("ONNX", missing)] if missing else []
        causes: Dict[Tuple[str, str], List[str]] = {}
        for trouble in [*self._changes.refused, *self._failures]:
            causes.setdefault((trouble.op, trouble.clause), []).extend(trouble.names)
        for (op, cause), names in causes.items():
            said.append(f"At {op} {listed(names)}, TVM's ONNX importer {cause.rstrip('.')}.")
        if guessed and self._request.stand_in:
            said.append(
                f"The file gives no shape for the results of {self._assumed()}, and with that of "
                f"the first input '{guessed}' fails. Declare the real one in its value_info."
            )
        names = [step.name for step in self._steps]
        lacking = {index for index, name in enumerate(names) if name in self._changes.stood_in}
        if unseen_after:
            lacking.update(range(names.index(unseen_after), len(names)))
        doubtful = guessed or self._changes.assumed
        shapes = {} if doubtful else self._changes.shapes
        offer = not (guessed or self._request.stand_in)
        cause = f"{self._request.path}: {' '.join(said)}"
        advice = way_round(self._steps, lacking, shapes, stand_in=offer)
        return NodeImportError(cause, advice) if causes else PartdiffError(f"{cause} {advice}")


def _all_nodes(graph: onnx.GraphProto) -> List[onnx.NodeProto]:
    return [node for inner in tools.graphs(graph) for node in inner.node]
