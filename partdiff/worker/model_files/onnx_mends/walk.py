"""Offers each node to the mends, and again each node that a mend makes."""

from __future__ import annotations

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import onnx

from partdiff.snapshot import ImporterFault
from partdiff.worker.model_files import onnx_graphs as tools
from partdiff.worker.model_files.dataflow import keep
from partdiff.worker.model_files.names import unused
from partdiff.worker.model_files.onnx_mends.converters import CONVERTERS, converts
from partdiff.worker.model_files.onnx_mends.facts import Facts
from partdiff.worker.model_files.onnx_mends.folding import folded
from partdiff.worker.model_files.onnx_mends.site import ANY, MENDS, NoEquivalentError, Site

_MALFORMED = IndexError, KeyError, TypeError, ValueError, ZeroDivisionError
"""What a node that breaks ONNX's rules makes a mend raise."""


class Origin(NamedTuple):
    """The user's node that a node stands for."""

    name: str
    op: str


class Walk:
    """Changes the model in place."""

    def __init__(self, model: Any, engine: str, *, assume_types: bool = False) -> None:
        self.facts = Facts(model)
        self.faults: List[ImporterFault] = []
        self.origins: Dict[str, Origin] = {}
        """By the name of each new node."""
        self.refused: Dict[str, str] = {}
        """By a node's name: what TVM cannot import, and has no equivalent."""
        self.inexact: Dict[Tuple[str, str], List[str]] = {}
        """By operator and difference: the user's nodes whose values TVM still gets wrong."""
        self.assumed: List[str] = []
        """The nodes that TVM cannot import and whose results' shapes are a guess."""
        self.changed, self._assumes = False, assume_types
        self._model, self._engine, self._opset = model, engine, tools.opset_of(model)
        self._tensors = tools.tensor_names(model.graph)
        self._names = {node.name for graph in tools.graphs(model.graph) for node in graph.node}
        self._used = _used(model.graph)

    def run(self, *, fold: bool = False, mend: bool = True) -> Walk:
        self._mends, self.changed = MENDS if mend else {}, False
        self._graph(self._model.graph, None, fold)
        return self

    def _graph(self, graph: Any, origin: Optional[Origin], fold: bool) -> None:
        self.facts.enter(graph)
        old, new = list(graph.node), []
        for node, name in zip(old, tools.labels(graph)):
            own = self.origins.get(node.name) or Origin(name, node.op_type)
            new += self._visit(node, origin or own, fold, users=origin is None)
        if len(old) != len(new) or any(a is not b for a, b in zip(old, new)):
            self.changed = True
            self._replace(graph, new)

    def _visit(
        self, node: Any, origin: Origin, fold: bool, *, users: bool, skip: int = 0
    ) -> List[Any]:
        """`users` is false for a node that a mend made up, whose faults are not the model's."""
        offered = [*self._mends.get(tools.operator(node), ()), *self._mends.get(ANY, ())]
        for position, (mend, engine) in enumerate(offered):
            if position < skip or engine not in ("", self._engine):
                continue
            site = Site(node, self._engine, self._opset, self.facts, self._tensors, self._used)
            if self._apply(site, mend, origin, users):
                self._adopt(site.nodes, node, origin, site.kept)
                fold, nodes = fold or site.folds, []
                for new in site.nodes:
                    same = new is site.kept
                    skip = position + 1 if same else 0
                    nodes += self._visit(new, origin, fold, users=users and same, skip=skip)
                return nodes
            if node.name and node.name in self.refused:
                break
        self.facts.learn(node, rewritten=bool(skip) or not users)
        lacking = node.name in self.refused or not converts(node, CONVERTERS[self._engine])
        if self._assumes and lacking and self.facts.assume(node):
            self.assumed.append(node.name)
        simpler = folded(node, self.facts, self._tensors) if fold else None
        if simpler is not None:
            self._adopt(simpler, node, origin, None, rename_all=not users)
            return [n for new in simpler for n in self._visit(new, origin, fold, users=users)]
        for branch in tools.branches(node):
            self._graph(branch, None if users else origin, fold)
        return [node]

    def _apply(self, site: Site, mend: Any, origin: Origin, users: bool) -> bool:
        try:
            results = mend(site)
        except (NoEquivalentError, *_MALFORMED) as why:
            results, site.remainder = None, ""
            if site.fault:
                effect, stock, _ = site.fault
                sentence = f"{stock} ({why})" if str(why) else stock
                if effect == "refuses":
                    self.refused.setdefault(site.node.name, sentence)
                else:
                    site.remainder = sentence
        if site.remainder:
            self.inexact.setdefault((origin.op, site.remainder), []).append(origin.name)
        if results is None:
            return False
        _connect(site, [results] if isinstance(results, str) else list(results))
        if users and site.fault:
            self.record(ImporterFault([origin.name], origin.op, *site.fault))
        return True

    def record(self, new: ImporterFault) -> None:
        """Nodes with one fault share its entry."""
        for fault in self.faults:
            if (fault.operator, fault.stock) == (new.operator, new.stock):
                fault.names += new.names
                return
        self.faults.append(new)

    def _adopt(
        self, nodes: List[Any], old: Any, origin: Origin, heir: Any, *, rename_all: bool = True
    ) -> None:
        """One new node inherits the name and the metadata. onnxruntime wants names to be unique."""
        heir = heir or nodes[-1]
        for node in nodes:
            if node.name and not rename_all:
                continue
            node.name = old.name if node is heir else unused(node.output[0], self._names)
            self._names.add(node.name)
            self.origins[node.name] = origin
        self._used.update(name for node in nodes for name in tools.reads(node))
        for field, value in old.ListFields():
            if field.name == "doc_string":
                heir.doc_string = value
            elif field.name == "metadata_props" and not heir.metadata_props:
                heir.metadata_props.extend(value)

    def _replace(self, graph: Any, nodes: List[Any]) -> None:
        """Without the nodes and the weights that only the replaced nodes needed."""
        before, used, kept = _used(graph), {value.name for value in graph.output}, []
        idle = {
            name for node in graph.node if before.isdisjoint(node.output) for name in node.output
        }
        for node in reversed(nodes):
            if any(name in used or name in idle for name in filter(None, node.output)):
                used.update(tools.reads(node))
                kept.append(node)
        tools.replace_nodes(graph, kept[::-1])
        used.update(value.name for value in graph.input)
        keep(graph.initializer, lambda tensor: tensor.name in used or tensor.name not in before)
        keep(graph.value_info, lambda value: value.name in used or value.name not in before)


def _used(outermost: Any) -> Set[str]:
    every = list(tools.graphs(outermost))
    names = {name for graph in every for node in graph.node for name in node.input}
    return names.union(value.name for graph in every for value in graph.output) - {""}


def _connect(site: Site, results: List[str]) -> None:
    """Give the new results the names of the old."""
    made, names = {name for node in site.nodes for name in node.output}, {}
    for result, name in zip(results, site.node.output):
        if name and result in made and result not in names:
            names[result] = name
        elif name and result:
            site.nodes.append(onnx.helper.make_node("Identity", [result], [name]))
    for node in (inner for outer in site.nodes for inner in tools.nodes_within(outer)):
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
