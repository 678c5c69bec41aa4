"""Offers each node to the workarounds, and then each node that a workaround has made."""

from __future__ import annotations

from collections import Counter
from typing import Dict, List, Mapping, Optional, Sequence, Set, Tuple

import onnx_ir as ir

from partdiff.protocol.writing import FOLD_CONSTANT
from partdiff.snapshot import ImporterFault
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.onnx.onnx_graphs import operator
from partdiff.worker.frontends.onnx.onnx_nodes import (
    NotInOpsetError,
    discard,
    is_read,
    name_of,
    standard_opset,
    subgraphs,
    take_over,
)
from partdiff.worker.frontends.onnx.workarounds import (  # noqa: F401  (each declares its own)
    attention,
    axes,
    definitions,
    elements,
    fused,
    indices,
    limits,
    normalising,
    quantised,
    recurrent,
    resize,
    spellings,
    windows,
)
from partdiff.worker.frontends.onnx.workarounds.constants import MOST_ELEMENTS, constant_results
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS, converts
from partdiff.worker.frontends.onnx.workarounds.facts import TensorFacts
from partdiff.worker.frontends.onnx.workarounds.folding import folded
from partdiff.worker.frontends.onnx.workarounds.for_import import NodeOrigin
from partdiff.worker.frontends.onnx.workarounds.site import (
    ANY,
    WORKAROUNDS,
    DeclaredWorkaround,
    NodeSite,
    NoEquivalentError,
    Operand,
    Workaround,
    constant_node,
)

_MALFORMED = IndexError, KeyError, TypeError, ValueError, ZeroDivisionError
"""What a node that breaks ONNX's rules makes a workaround raise."""


def apply_workarounds(
    model: ir.Model, engine: str, *, fold_shapes: bool = False, fold_nodes: Sequence[str] = ()
) -> List[ImporterFault]:
    """Change the model in place, so that it computes the same. Returns the faults that it avoids.

    The model must have been through `structure.straighten`. Inputs, outputs, tensor names, metadata
    and all other nodes stay as they are. A rewrite uses only the sizes that the model fixes. What
    has no equivalent stays too, and is no listed fault.

    `fold_shapes` also replaces shape arithmetic by constants. Only a failed import shows that
    this is needed: it is when a snapshot has a fault whose workaround is `FOLD_SHAPES`. Likewise
    `fold_nodes` names the nodes of the faults whose workaround is `FOLD_CONSTANT`.
    """
    rewriter = WorkaroundPass(model, engine, fold_nodes=fold_nodes)
    if rewriter.run(fold=fold_shapes) and standard_opset(model) < 9:
        _store_integer_constants(model)
    return rewriter.faults


def _store_integer_constants(model: ir.Model) -> None:
    """Before opset 9 a Constant node holds only floats, while a weight may have any type."""
    for graph in model.graphs():
        for node in graph:
            tensor = node.attributes.get_tensor("value") if node.op_type == "Constant" else None
            if tensor is not None and not tensor.dtype.is_floating_point():
                weight = ir.Value(const_value=tensor)
                take_over(node.outputs[0], weight)
                discard(node)
                graph.register_initializer(weight)
                model.ir_version = max(model.ir_version, 4)  # before, weights had to be inputs


class WorkaroundPass:
    """Changes the model in place, and keeps account of what it found."""

    def __init__(
        self,
        model: ir.Model,
        engine: str,
        *,
        assume_types: bool = False,
        fold_nodes: Sequence[str] = (),
        offered: Mapping[str, Sequence[DeclaredWorkaround]] = WORKAROUNDS,
    ) -> None:
        """With `assume_types`, it guesses the results of nodes that TVM cannot import."""
        self._offered = offered
        self.facts = TensorFacts(model)
        self.faults: List[ImporterFault] = []
        self.origins: Dict[ir.Node, NodeOrigin] = {}
        """The user's node that each new node stands for."""
        self.refused: Dict[ir.Node, str] = {}
        """What TVM cannot import and has no equivalent, each with a clause that says why."""
        self.inexact: Dict[Tuple[str, str], List[str]] = {}
        """By operator and difference: the user's nodes whose values TVM still gets wrong."""
        self.assumed: List[str] = []
        """The nodes that TVM cannot import and whose results' shapes are a guess."""
        self._model, self._engine, self._opset = model, engine, standard_opset(model)
        self._assumes, self._only_folds, self._changes = assume_types, False, 0
        self._fold_nodes, self._folded_elements = fold_nodes, 0
        self._tensor_names: Set[str] = set()
        self._node_names: Set[str] = set()
        for graph in model.graphs():
            self._tensor_names.update(map(name_of, graph.inputs), graph.initializers)
            self._tensor_names.update(name_of(each) for node in graph for each in node.outputs)
            self._node_names.update(node.name or "" for node in graph)

    def run(self, *, fold: bool = False, only_folds: bool = False) -> bool:
        """Returns whether anything changed. `fold` replaces arithmetic on sizes by its results."""
        self._only_folds, changes = only_folds, self._changes
        self._visit_graph(self._model.graph, None, fold or only_folds)
        return self._changes > changes

    def _visit_graph(self, graph: ir.Graph, origin: Optional[NodeOrigin], fold: bool) -> None:
        """`origin` is set if the whole graph is part of what a workaround made."""
        self.facts.enter(graph)
        nodes, changes = list(graph), self._changes
        idle = {name_of(t) for n in nodes if not any(map(is_read, n.outputs)) for t in n.outputs}
        idle.update(name for name, weight in graph.initializers.items() if not is_read(weight))
        for node, label in zip(nodes, _labels(nodes)):
            own = self.origins.get(node) or NodeOrigin(label, node.op_type)
            self._visit(node, origin or own, fold, is_users=origin is None)
        if self._changes > changes:
            _remove_unread(graph, idle - {""})

    def _visit(
        self, node: ir.Node, origin: NodeOrigin, fold: bool, *, is_users: bool, tried: int = 0
    ) -> None:
        """`is_users` is false for a node that a workaround made, whose faults are not the model's.

        The first `tried` workarounds are skipped, as they have had this node in an earlier form.
        """
        if is_users and not (tried or self._only_folds) and origin.name in self._fold_nodes:
            self.facts.learn(node)
            if self._fold_constant(node, origin, "fails on this node"):
                return
        offered = [*self._offered.get(operator(node), ()), *self._offered.get(ANY, ())]
        for position, (function, engine) in enumerate([] if self._only_folds else offered):
            if position < tried or engine not in ("", self._engine):
                continue
            site = NodeSite(node, self._engine, self._opset, self.facts, self._tensor_names)
            results = self._offer(site, function, origin)
            if results is not None:
                if is_users and site.fault:
                    self._record(ImporterFault([origin.name], origin.op, *site.fault))
                for new in self._replace(node, site.nodes, results, origin, site.kept):
                    if new is site.kept:
                        self._visit(new, origin, fold, is_users=is_users, tried=position + 1)
                    else:
                        self._visit(new, origin, fold or site.folds, is_users=False)
                return
            if node in self.refused:
                break

        self.facts.learn(node, rewritten=bool(tried) or not is_users)
        is_lacking = node in self.refused or not converts(node, CONVERTERS[self._engine])
        stock = self.refused.get(node, "lacks this operator")
        if is_lacking and self._fold_constant(node, origin, stock):
            return
        if self._assumes and is_lacking and self.facts.assume(node):
            self.assumed.append(node.name or "")
        if fold and (simpler := folded(node, self.facts, self._tensor_names)):
            for new in self._replace(node, *simpler, origin, keep_names=is_users):
                self._visit(new, origin, fold, is_users=is_users)
            return
        for graph in subgraphs(node):
            self._visit_graph(graph, None if is_users else origin, fold)

    def _fold_constant(self, node: ir.Node, origin: NodeOrigin, stock: str) -> bool:
        """Replace a node that TVM cannot import by its results, if it depends only on constants."""
        values = constant_results(node, self.facts, self._model.opset_imports)
        if values is None:
            return False
        total = self._folded_elements + sum(value.size for value in values)
        if total > MOST_ELEMENTS:
            return False
        self._folded_elements = total
        self._record(ImporterFault([origin.name], origin.op, "refuses", stock, FOLD_CONSTANT))
        nodes = [constant_node(value) for value in values]
        tensors = (each.outputs[0] for each in nodes)
        results = [next(tensors) if result.name else None for result in node.outputs]
        for new in self._replace(node, nodes, results, origin):
            self._visit(new, origin, fold=False, is_users=False)
        return True

    def _offer(
        self, site: NodeSite, function: Workaround, origin: NodeOrigin
    ) -> Optional[Sequence[Operand]]:
        """The results that the workaround has built, or None if the node stays as it is."""
        try:
            results = function(site)
        except (NoEquivalentError, NotInOpsetError, *_MALFORMED) as why:
            results, site.remainder = None, ""
            if site.fault:
                sentence = f"{site.fault.stock} ({why})" if str(why) else site.fault.stock
                if site.fault.effect == "refuses":
                    self.refused.setdefault(site.node, sentence)
                else:
                    site.remainder = sentence
        if site.remainder:
            self.inexact.setdefault((origin.op, site.remainder), []).append(origin.name)
        if results is None:
            for unwanted in site.nodes:
                discard(unwanted, with_subgraphs=unwanted is not site.kept)
        return [results] if isinstance(results, ir.Value) else results

    def _record(self, new: ImporterFault) -> None:
        """Nodes with one fault share its entry."""
        for fault in self.faults:
            if (fault.operator, fault.stock) == (new.operator, new.stock):
                fault.names += new.names
                return
        self.faults.append(new)

    def _replace(
        self,
        old: ir.Node,
        nodes: List[ir.Node],
        results: Sequence[Operand],
        origin: NodeOrigin,
        heir: Optional[ir.Node] = None,
        *,
        keep_names: bool = False,
    ) -> List[ir.Node]:
        """Put the nodes in the old one's place, and return them with any that had to be added.

        The `heir`, or else the last node, gets the old one's name and metadata.
        """
        unclaimed = {result for node in nodes for result in node.outputs}
        nodes = list(nodes)
        for own, result in zip(old.outputs, results):
            if not own.name or result is None:
                continue
            if result not in unclaimed:  # it has a name that must stay
                nodes.append(ir.node("Identity", [result]))
                result = nodes[-1].outputs[0]
            unclaimed.discard(result)
            take_over(own, result)

        shares_subgraphs = heir is not None
        heir = heir or nodes[-1]
        heir.doc_string = old.doc_string or heir.doc_string
        if not heir.metadata_props:
            heir.metadata_props.update(old.metadata_props)
        for node in nodes:
            if node.name and keep_names:
                continue
            own_name = unused(name_of(node.outputs[0]), self._node_names)
            node.name = (old.name or "") if node is heir else own_name
            self._node_names.add(node.name)  # onnxruntime wants names to be unique
            self.origins[node] = origin
        old.prepend(nodes)
        discard(old, with_subgraphs=not shares_subgraphs)
        self._changes += 1
        return nodes


def _labels(nodes: List[ir.Node]) -> List[str]:
    """A node that has no name, or shares it, goes by its first result."""
    uses = Counter(node.name for node in nodes)
    return [
        node.name
        if node.name and uses[node.name] == 1
        else next(filter(None, map(name_of, node.outputs)), "")
        for node in nodes
    ]


def _remove_unread(graph: ir.Graph, idle: Set[str]) -> None:
    """Remove what only the replaced nodes needed. `idle` names what nothing read before either."""
    for node in reversed(graph):
        if not any(is_read(result) or result.name in idle for result in node.outputs):
            discard(node)
    for name, weight in list(graph.initializers.items()):
        if not (is_read(weight) or weight.is_graph_input() or name in idle):
            del graph.initializers[name]
