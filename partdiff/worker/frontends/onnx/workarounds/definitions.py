"""Operators that ONNX itself defines by simpler ones."""

from __future__ import annotations

from typing import List

import onnx
import onnx_ir as ir

from partdiff.worker.frontends.onnx.onnx_functions import definition
from partdiff.worker.frontends.onnx.onnx_graphs import STANDARD
from partdiff.worker.frontends.onnx.onnx_nodes import name_of, tensors_read
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS
from partdiff.worker.frontends.onnx.workarounds.site import (
    ANY,
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_CURE = "replace it by ONNX's own definition in simpler operators"


@workaround(ANY)
def lacking(site: NodeSite) -> Results:
    if site.op in CONVERTERS[site.engine] or site.node.domain not in STANDARD:
        return None
    results = defined(site)
    site.refuses("lacks this operator", _CURE)
    if site.op == "Celu" and site.shape() == []:  # its definition has alpha in a vector
        return site.add("Squeeze", *results, axes=[0])
    return results


@workaround("Attention")
def standard_attention(site: NodeSite) -> Results:
    site.refuses("takes it for onnxruntime's operator of the same name", _CURE)
    return defined(site)


@workaround("SpaceToDepth")
def space_to_depth(site: NodeSite) -> Results:
    if site.attrs.get("mode", "DCR") == "DCR":
        return None
    site.misreads("ignores its mode", _CURE)
    return defined(site)


@workaround("MeanVarianceNormalization")
def normalisation(site: NodeSite) -> Results:
    if site.dtype() != "float32":
        site.refuses("takes only float32", _CURE)
    else:
        site.misreads("has no epsilon, and so gives NaN where the variance is 0", _CURE)
    return defined(site)


@workaround("Gemm")
def gemm(site: NodeSite) -> Results:
    if len(site.shape()) == 2 or not (site.relay or site.attrs.get("transA")):
        return None
    site.refuses("takes only a matrix as the first operand", _CURE)
    return defined(site)


def defined(site: NodeSite, or_later: bool = False) -> List[Operand]:
    call = ir.serde.serialize_node(site.node)
    nodes = definition(call, site.opset, site.facts.types, site.taken, or_later)
    if not nodes:
        raise NoEquivalentError
    site.folds = True  # definitions work out their sizes at run time, which TVM often cannot
    return _adopted(site, nodes)


def _adopted(site: NodeSite, nodes: List[onnx.NodeProto]) -> List[Operand]:
    """Add nodes that read and write the site's tensors by name. Returns their results."""
    outer = {name_of(tensor): tensor for tensor in tensors_read(site.node)}
    inputs = [onnx.ValueInfoProto(name=name) for name in outer]
    graph = ir.serde.deserialize_graph(onnx.GraphProto(input=inputs, node=nodes))
    for placeholder in graph.inputs:
        placeholder.replace_all_uses_with(outer[name_of(placeholder)])
    made = {result.name: result for node in graph for result in node.outputs if result.name}
    site.nodes += graph
    graph.remove(list(graph))
    return [made.get(name_of(result)) for result in site.node.outputs]
