"""Operators that ONNX itself defines by simpler ones."""

from __future__ import annotations

from typing import Any

import onnx

from partdiff.worker.model_files.onnx_functions import instantiate
from partdiff.worker.model_files.onnx_graphs import STANDARD
from partdiff.worker.model_files.onnx_mends.converters import CONVERTERS
from partdiff.worker.model_files.onnx_mends.site import ANY, NoEquivalentError, Results, Site, mends

_CURE = "replace it by ONNX's own definition in simpler operators"


@mends(ANY)
def lacking(site: Site) -> Results:
    if site.op in CONVERTERS[site.engine] or site.node.domain not in STANDARD:
        return None
    results = _defined(site)
    site.refuses("lacks this operator", _CURE)
    return results


@mends("Attention")
def standard_attention(site: Site) -> Results:
    site.refuses("takes it for onnxruntime's operator of the same name", _CURE)
    return _defined(site)


@mends("SpaceToDepth")
def space_to_depth(site: Site) -> Results:
    if site.attrs.get("mode", "DCR") == "DCR":
        return None
    site.misreads("ignores its mode", _CURE)
    return _defined(site)


@mends("MeanVarianceNormalization")
def normalisation(site: Site) -> Results:
    if site.attrs.get("epsilon", 0) < 1e-8:
        site.remainder = "gives NaN where the variance is 0"
        return None
    if site.dtype() != "float32":
        site.refuses("takes only float32", _CURE)
    else:
        site.misreads("ignores its epsilon", _CURE)
    return _defined(site)


@mends("Gemm")
def gemm(site: Site) -> Results:
    if len(site.shape()) == 2 or not (site.relay or site.attrs.get("transA")):
        return None
    site.refuses("takes only a matrix as the first operand", _CURE)
    return _defined(site)


@mends("LayerNormalization", engine="relax")
def layer_normalisation(site: Site) -> Results:
    if site.needed in ([], [0]):
        return None
    site.misreads("gives 0 for the mean and the deviation", _CURE)
    return _defined(site)


def _defined(site: Site) -> Results:
    if not onnx.defs.has(site.op, site.opset):
        raise NoEquivalentError
    schema: Any = onnx.defs.get_schema(site.op, site.opset)  # its stubs leave out definitions
    call = onnx.NodeProto()
    fixed = [v for v in schema.function_opset_versions if v <= site.opset]
    fitted = [v for v in schema.context_dependent_function_opset_versions if v <= site.opset]
    if not fixed and not fitted:
        raise NoEquivalentError
    call.CopyFrom(site.node)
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
    site.nodes += instantiate(onnx.FunctionProto.FromString(content), call, site.taken)
    site.folds = True  # definitions work out their sizes at run time, which TVM often cannot
    return list(call.output)
