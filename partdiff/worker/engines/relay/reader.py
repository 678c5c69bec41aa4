"""Reads a typed Relay module into a Graph."""

from __future__ import annotations

import math
from typing import Any, Dict, List, Mapping, Optional, Tuple

import numpy as np
from tvm import relay

from partdiff.snapshot import INPUT, Graph, Node, Operand, Tensor, ops, parts
from partdiff.worker.engines.relay.call_sites import RelayKeys, RelayWalk
from partdiff.worker.engines.relay.values import span_names, tensors, view
from partdiff.worker.pipeline.call_sites import CONSTANT, CallSite, GraphReading, Output, post_order
from partdiff.worker.pipeline.fingerprint import fingerprint


class RelayReader:
    def __init__(self, params: Mapping[str, Any], source_ops: Mapping[str, str]) -> None:
        self.keys = RelayKeys()
        self._params = params
        self._source_ops = source_ops
        self._constants: Dict[int, Operand] = {}

    def read(self, module: Any) -> GraphReading:
        walk = RelayWalk(self.keys, module)
        nodes: Dict[CallSite, Node] = {}
        first: Dict[Tuple[Any, ...], Node] = {}
        for site in post_order(output.site for output in walk.outputs):
            if self._array(site) is None:
                node = nodes[site] = self._node(site, nodes)
                twin = first.setdefault((site.key, *node.names), node)
                if twin is not node and (twin.composite or node.composite):
                    node.copy_of = twin.id
        outputs = [self._operand(output, nodes) for output in walk.outputs]
        for region, passed in walk.passed_through.items():
            operands = [self._operand(each, nodes) for each in passed if each.site in nodes]
            walk.regions[region].passes_through = operands
        graph = Graph(list(nodes.values()), outputs, walk.regions)
        return GraphReading(graph, list(nodes), walk.outputs)

    def _node(self, site: CallSite, nodes: Mapping[CallSite, Node]) -> Node:
        expr = site.expr
        names = [str(expr.name_hint)] if site.op == INPUT else span_names(expr.span)
        if self._source_ops and site.op != INPUT:
            names = self._in_the_file(names)
        inputs = [self._operand(operand, nodes) for operand in site.operands]
        node = site.node(len(nodes), inputs, tensors(expr._checked_type_))
        node.names = names
        node.source_op = self._source_ops.get(names[0], "") if names else ""
        weight = self._weight(site.operands[1].site) if ops.is_layer(node) else None
        if weight is not None and weight.shape == node.inputs[1].type.shape:
            node.fingerprint = fingerprint(node, weight)
        return node

    def _in_the_file(self, names: List[str]) -> List[str]:
        """A part that a step has just made goes by its source's name, and then by its own."""
        sources = [n if n in self._source_ops else parts.source_name(n) for n in names]
        known = [name for name in sources if name in self._source_ops]
        return list(dict.fromkeys([*known, *(n for n in names if parts.shared_name([n]))]))

    def _operand(self, output: Output, nodes: Mapping[CallSite, Node]) -> Operand:
        site, position = output
        if site in nodes:
            types = nodes[site].outputs
            kind = types[position] if position < len(types) else Tensor()
            return Operand(kind, nodes[site].id, position)
        if site.key not in self._constants:
            array = self._array(site)
            kind = Tensor(tuple(map(int, array.shape)), str(array.dtype))
            value = float(_numpy(array).item()) if kind.elements == 1 else math.nan
            known = float(f"{value:.7g}") if math.isfinite(value) else None
            self._constants[site.key] = Operand(kind, value=known, unbound=site.op == INPUT)
        return self._constants[site.key]

    def _array(self, site: CallSite) -> Any:
        if site.op == CONSTANT:
            return site.expr.data
        return self._params.get(str(site.expr.name_hint)) if site.op == INPUT else None

    def _weight(self, site: CallSite) -> Optional[Any]:
        """A layer's weights, through the reordering and scaling that importers leave unfolded."""
        if not site.operands:
            array = self._array(site)
            return None if array is None else _numpy(array)
        passes_through = ("cast", "qnn.dequantize", "multiply", "copy", "annotation.stop_fusion")
        if site.op not in passes_through and ops.family_of(site.op) not in ("transpose", "reshape"):
            return None
        inner = self._weight(site.operands[0].site)
        if inner is None or site.op in passes_through:
            return inner
        if site.op == "transpose":
            return np.transpose(inner, site.attrs["axes"])
        if site.op == "layout_transform":
            source, target = site.attrs["src_layout"], site.attrs["dst_layout"]
            plain = sorted(source) == sorted(target) and len(source) == inner.ndim
            return np.transpose(inner, [source.index(axis) for axis in target]) if plain else None
        shape = tensors(site.expr._checked_type_)[0]
        return (
            inner.reshape(shape.shape)
            if shape.elements == inner.size and all(shape.shape)
            else None
        )


def _numpy(array: Any) -> Any:
    if isinstance(array, relay.Constant):
        array = array.data
    return array if isinstance(array, np.ndarray) else view(array)
