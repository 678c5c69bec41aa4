"""Reads a Relax module into a Graph."""

from __future__ import annotations

import re
from typing import Any, Dict, List, Mapping, Optional

from partdiff.snapshot import INPUT, Graph, Node, Operand, Tensor, ops
from partdiff.worker.engines.relax.call_sites import RelaxKeys, RelaxWalk
from partdiff.worker.engines.relax.importers.imported import FileNode
from partdiff.worker.engines.relax.values import address, plain, tensor_of, tensor_type
from partdiff.worker.pipeline.call_sites import CONSTANT, CallSite, GraphReading, Output, post_order
from partdiff.worker.pipeline.fingerprint import fingerprint

_KEEP_WEIGHTS = ("relax.astype", "relax.dequantize", "relax.multiply")


class RelaxReader:
    """Reads the imported module at once, and takes later modules' names from it."""

    def __init__(self, imported: Any, sources: Mapping[int, FileNode]) -> None:
        self.keys = RelaxKeys()
        self._computes: Dict[str, str] = {}
        walk = self.walk(imported)
        for site in walk.calls():
            if "kernel" in site.attrs:
                source = sources.get(address(site.expr), FileNode("", ""))
                self._computes[site.attrs["kernel"]] = _operator(site.attrs["kernel"], source.op)
        self.imported = self._reading(walk)
        for node, site in zip(self.imported.graph.nodes, self.imported.sites):
            unnamed = FileNode(str(site.expr.name) if site.op == INPUT else "", "")
            name, node.source_op = sources.get(address(site.expr), unnamed)
            node.names = [name] if name else []

    def walk(self, module: Any) -> RelaxWalk:
        return RelaxWalk(self.keys, module)

    def read(self, module: Any) -> GraphReading:
        """A node is named only if it provably computes what one imported node did."""
        reading = self._reading(self.walk(module))
        originals = self.imported.graph.nodes
        twins: Dict[int, List[Node]] = {}
        for original, key in zip(originals, self.imported.keys):
            twins.setdefault(key, []).append(original)
        unchanged = reading.keys == self.imported.keys
        for node, key in zip(reading.graph.nodes, reading.keys):
            candidates = [originals[node.id]] if unchanged else twins.get(key, [])
            if len({tuple(each.names) for each in candidates}) == 1:
                node.names, node.source_op = candidates[0].names, candidates[0].source_op
        return reading

    def _reading(self, walk: RelaxWalk) -> GraphReading:
        nodes: Dict[CallSite, Node] = {}
        # Calls that no output needs come last. TVM partitions them like any other.
        for site in post_order([*(output.site for output in walk.outputs), *walk.calls()]):
            if site.op != CONSTANT:
                nodes[site] = self._node(site, nodes)
        outputs = [_operand(output, nodes) for output in walk.outputs]
        graph = Graph(list(nodes.values()), outputs, walk.regions)
        return GraphReading(graph, list(nodes), walk.outputs)

    def _node(self, site: CallSite, nodes: Mapping[CallSite, Node]) -> Node:
        inputs = [_operand(operand, nodes) for operand in site.operands]
        node = site.node(len(nodes), inputs, site.types)
        if kernel := node.attrs.pop("kernel", ""):
            # Only an importer's kernels get `computes`, since analysis blames it for those.
            key = "computes" if kernel in self._computes else "kernel"
            node.attrs[key] = self._computes.get(kernel) or _operator(kernel, "")
        if ops.is_layer(node) and len(site.operands) > 1:
            weight = _weight(site.operands[1].site)
            if weight is not None and weight.shape == node.inputs[1].type.shape:
                node.fingerprint = fingerprint(node, weight)
        return node


def _operator(kernel: str, source_op: str) -> str:
    """A kernel is named after its TOPI function, with a number if that name was taken."""
    name = re.sub(r"\d+$", "", kernel)
    return "clip" if source_op == "Clip" and name in ("maximum", "minimum") else name


def _operand(output: Output, nodes: Mapping[CallSite, Node]) -> Operand:
    site, position = output
    if site.op != CONSTANT:
        return Operand(site.types[position], nodes[site].id, position)
    tensor, kind = tensor_of(site.expr), tensor_type(site.expr.ty)
    if tensor is None:
        value = plain(site.expr)
        kind = Tensor((len(value),), "int64") if isinstance(value, list) else kind
    else:
        value = plain(float(tensor.numpy().item())) if kind.elements == 1 else None
    return Operand(kind, value=float(value) if isinstance(value, (int, float)) else None)


def _weight(site: CallSite) -> Optional[Any]:
    """A layer's weights, through the reordering and scaling that importers leave unfolded."""
    if not site.operands:
        tensor = tensor_of(site.expr)
        return None if tensor is None else tensor.numpy()
    reshapes = ops.family_of(site.op) == "reshape"
    if not reshapes and site.op not in (*_KEEP_WEIGHTS, "relax.permute_dims"):
        return None
    inner = _weight(site.operands[0].site)
    if inner is None or site.op in _KEEP_WEIGHTS:
        return inner
    if not reshapes:
        return inner.transpose(site.attrs["axes"])
    result = site.types[0]
    return inner.reshape(result.shape) if result.dtype and all(result.shape) else None
