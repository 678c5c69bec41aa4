"""Applies the workarounds for one attempt at an import, and stands in for what TVM cannot take.

A *stand-in* is an opaque node that carries only the types of its results. With it an import can go
on, either for --stand-in or to find the other nodes that fail.
"""

from __future__ import annotations

import gc
import json
from pathlib import Path
from typing import Any, List, Tuple

import onnx
import onnx_ir as ir

from partdiff.snapshot.codec import decode
from partdiff.worker.frontends.onnx.onnx_file import read_onnx
from partdiff.worker.frontends.onnx.onnx_graphs import operator
from partdiff.worker.frontends.onnx.onnx_nodes import (
    as_damage_to,
    discard,
    is_read,
    name_of,
    nested_nodes,
    take_over,
    tensors_read,
    to_ir,
)
from partdiff.worker.frontends.onnx.onnx_stand_ins import STAND_IN
from partdiff.worker.frontends.onnx.onnx_weights import weight_bytes
from partdiff.worker.frontends.onnx.workarounds.converters import converts
from partdiff.worker.frontends.onnx.workarounds.facts import TensorFacts
from partdiff.worker.frontends.onnx.workarounds.for_import import (
    ImportChanges,
    ImportPlan,
    NodeOrigin,
    NodeTrouble,
)
from partdiff.worker.frontends.onnx.workarounds.limits import is_foreign
from partdiff.worker.frontends.onnx.workarounds.rewriting import WorkaroundPass
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside

_WORTH_COLLECTING = 16 << 20


def answer(question: Any, output: Path, journal: Journal) -> ImportChanges:
    """For `own_python.ask`. Weights may be too large to send, so the file is read here again."""
    plan = decode(ImportPlan, question)
    model = read_onnx(plan.request, Aside(journal), plan.engine).model
    graph, changes = graph_for_import(model, plan)
    output.write_bytes(graph.SerializeToString())
    return changes


def graph_for_import(
    original: onnx.ModelProto, plan: ImportPlan
) -> Tuple[onnx.GraphProto, ImportChanges]:
    """The changed graph without its weights, and what was done. It is empty if nothing was."""
    with as_damage_to(plan.request.path):
        result = _changed(to_ir(original, plan.request.path), plan)
    if weight_bytes(original) > _WORTH_COLLECTING:
        gc.collect()  # onnx-ir's nodes form cycles, which would keep all the weights alive
    return result


def _changed(model: ir.Model, plan: ImportPlan) -> Tuple[onnx.GraphProto, ImportChanges]:
    graph = model.graph
    rewriter = WorkaroundPass(model, plan.engine, assume_types=True, fold_nodes=plan.fold_nodes)
    is_rewritten = rewriter.run()
    stand_ins = _StandIns(graph, rewriter)
    stand_ins.for_known_failures(plan.converters)
    has_folded = plan.fold_shapes and rewriter.run(only_folds=True)
    for name in plan.failed:
        stand_ins.replace(graph.node(name))

    facts = rewriter.facts
    changes = ImportChanges(
        faults=rewriter.faults,
        origins={node.name or "": origin for node, origin in rewriter.origins.items()},
        has_folded=has_folded,
        constant=_constant_nodes(graph, facts),
        lacking=stand_ins.lacking,
        refused=stand_ins.refused,
        inexact=[NodeTrouble(names, *key) for key, names in rewriter.inexact.items()],
        stood_in=stand_ins.replaced,
        assumed=rewriter.assumed,
        shapes={name: facts.shape(name) for name in facts.types},
        resized=sorted(facts.resized),
    )
    if not (is_rewritten or has_folded or stand_ins.replaced):
        return onnx.GraphProto(), changes
    changes.weights = list(graph.initializers)
    graph.initializers.clear()
    return ir.serde.serialize_graph(graph), changes


def _constant_nodes(graph: ir.Graph, facts: TensorFacts) -> List[str]:
    """Those whose operands follow from constants and from sizes that are fixed."""
    nodes, variable = [], {tensor for tensor in graph.inputs if facts.is_input(name_of(tensor))}
    for node in graph:
        sizes = facts.shape(name_of(node.inputs[0])) if node.op_type in ("Shape", "Size") else None
        if sizes is not None or variable.isdisjoint(tensors_read(node)):
            nodes.append(node.name or "")
        else:
            variable.update(node.outputs)
    return nodes


class _StandIns:
    def __init__(self, graph: ir.Graph, rewriter: WorkaroundPass) -> None:
        self._graph, self._rewriter = graph, rewriter
        self.lacking: List[NodeOrigin] = []
        self.refused: List[NodeTrouble] = []
        self.replaced: List[str] = []

    def for_known_failures(self, converters: List[str]) -> None:
        """Replace each node that is, or holds, one that TVM lacks or refuses."""
        known = frozenset(converters)
        for node in list(self._graph):
            culprits = len(self.lacking) + len(self.refused)
            for inner in nested_nodes(node):
                origin = self._origin(inner if inner.name else node)  # a definition names none
                if inner in self._rewriter.refused:
                    clause = self._rewriter.refused[inner]
                    self.refused.append(NodeTrouble([origin.name], origin.op, clause))
                elif not converts(inner, known):
                    within = "" if origin.op == inner.op_type else f" within {origin.op}"
                    self.lacking.append(NodeOrigin(origin.name, operator(inner) + within))
            if len(self.lacking) + len(self.refused) > culprits:
                self.replace(node)
        if self.replaced:
            self._drop_foreign_types()

    def replace(self, node: ir.Node) -> None:
        facts, origin = self._rewriter.facts, self._origin(node)
        if facts.assume(node):
            self._rewriter.assumed.append(node.name or "")
        self.replaced.append(origin.name)
        inputs = [t for t in dict.fromkeys(tensors_read(node)) if not facts.is_stored(name_of(t))]
        results = [result for result in node.outputs if result.name]
        types = [(facts.shape(name), _dtype(facts.element(name))) for name in map(name_of, results)]
        attributes = {"kind": origin.op, "results": json.dumps(types)}
        opaque = ir.node(STAND_IN, inputs, attributes, num_outputs=len(results), name=node.name)
        for old, new in zip(results, opaque.outputs):
            take_over(old, new)
        self._rewriter.origins[opaque] = origin
        node.prepend(opaque)
        discard(node)

    def _origin(self, node: ir.Node) -> NodeOrigin:
        return self._rewriter.origins.get(node) or NodeOrigin(node.name or "", node.op_type)

    def _drop_foreign_types(self) -> None:
        """Stand-ins have replaced the readers of every type that TVM lacks."""
        for value in self._graph.inputs:
            if value.dtype is not None and is_foreign(value.dtype):
                value.dtype = ir.DataType.UINT8
        for name, weight in list(self._graph.initializers.items()):
            if not is_read(weight):
                del self._graph.initializers[name]


def _dtype(element: int) -> str:
    """A type that TVM lacks becomes uint8."""
    if not element or is_foreign(element):
        return "uint8"
    return str(onnx.helper.tensor_dtype_to_np_dtype(element))
