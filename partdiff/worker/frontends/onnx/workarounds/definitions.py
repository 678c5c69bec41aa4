"""Operators that ONNX itself defines by simpler ones."""

from __future__ import annotations

from typing import Any, List

import onnx
import onnx_ir as ir

from partdiff.worker.frontends.onnx.onnx_functions import instantiate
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
    results = _defined(site)
    site.refuses("lacks this operator", _CURE)
    if site.op == "Celu" and site.shape() == []:  # its definition has alpha in a vector
        return site.add("Squeeze", *results, axes=[0])
    return results


@workaround("Attention")
def standard_attention(site: NodeSite) -> Results:
    site.refuses("takes it for onnxruntime's operator of the same name", _CURE)
    return _defined(site)


@workaround("SpaceToDepth")
def space_to_depth(site: NodeSite) -> Results:
    if site.attrs.get("mode", "DCR") == "DCR":
        return None
    site.misreads("ignores its mode", _CURE)
    return _defined(site)


@workaround("MeanVarianceNormalization")
def normalisation(site: NodeSite) -> Results:
    if site.dtype() != "float32":
        site.refuses("takes only float32", _CURE)
    else:
        site.misreads("has no epsilon, and so gives NaN where the variance is 0", _CURE)
    return _defined(site)


@workaround("Gemm")
def gemm(site: NodeSite) -> Results:
    if len(site.shape()) == 2 or not (site.relay or site.attrs.get("transA")):
        return None
    site.refuses("takes only a matrix as the first operand", _CURE)
    return _defined(site)


def _defined(site: NodeSite) -> List[Operand]:
    if not onnx.defs.has(site.op, site.opset):
        raise NoEquivalentError
    schema: Any = onnx.defs.get_schema(site.op, site.opset)  # its stubs leave out definitions
    fixed = [v for v in schema.function_opset_versions if v <= site.opset]
    fitted = [v for v in schema.context_dependent_function_opset_versions if v <= site.opset]
    if not fixed and not fitted:
        raise NoEquivalentError
    call = ir.serde.serialize_node(site.node)
    defaults = (a.default_value for key, a in schema.attributes.items() if key not in site.attrs)
    call.attribute.extend(default for default in defaults if default.name)
    if fixed:
        content = schema.get_function_with_opset_version(max(fixed))
    else:
        types = [site.facts.types.get(name, onnx.TypeProto()) for name in call.input]
        content = schema.get_context_dependent_function_with_opset_version(
            max(fitted), call.SerializeToString(), [kind.SerializeToString() for kind in types]
        )
    if not content:
        raise NoEquivalentError("ONNX has no definition for these operands")
    site.folds = True  # definitions work out their sizes at run time, which TVM often cannot
    nodes = instantiate(onnx.FunctionProto.FromString(content), call, site.taken)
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
