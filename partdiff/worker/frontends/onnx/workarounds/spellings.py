"""What is optional or has several spellings, written in the way that TVM reads."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir

from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.onnx.workarounds.site import ANY, NodeSite, Results, workaround

_NUMBERS = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}


@workaround("Constant")
def constant(site: NodeSite) -> Results:
    for key, value in site.attrs.items():
        if key in _NUMBERS:
            site.refuses(f"does not read {key}", "give the value as a tensor")
            return site.operand(np.array(value, _NUMBERS[key]))
    return None


@workaround(ANY)
def empty_list(site: NodeSite) -> Results:
    empty = [key for key, value in site.attrs.items() if isinstance(value, list) and not value]
    if not empty:
        return None
    site.refuses("cannot parse an attribute that is an empty list", "leave the attribute out")
    return site.again(**dict.fromkeys(empty))


@workaround("Conv", "ConvTranspose", "Gemm", "QLinearConv", "Trilu", "Resize", engine="relay")
def empty_name(site: NodeSite) -> Results:
    if not site.node.inputs or site.node.inputs[-1] or (site.op == "Resize" and site.opset > 12):
        return None
    site.refuses("takes an input with an empty name for a tensor", "leave the input out")
    return site.again()


@workaround("Cast", "CastLike", engine="relay")
def cast(site: NodeSite) -> Results:
    if "saturate" not in site.attrs and "round_mode" not in site.attrs:
        return None
    site.refuses("does not know saturate and round_mode", "leave them out")
    return site.again(saturate=None, round_mode=None)


@workaround("Cast", "CastLike", engine="relay")
def double_to_half(site: NodeSite) -> Results:
    to = site.attrs.get("to") or site.facts.element(name_of(site.input(1)))
    if to != ir.DataType.FLOAT16 or site.dtype() != "float64":
        return None
    site.misreads("gives noise for float64 to float16 on a CPU", "go by way of float32")
    return site.cast(site.cast(site.input(0), "float32"), "float16")


@workaround("ScatterElements", "ScatterND", engine="relay")
def scatter(site: NodeSite) -> Results:
    if site.attrs.get("reduction") != "none":
        return None
    site.refuses("does not know the reduction 'none'", "leave the default out")
    return site.again(reduction=None)


@workaround("Dropout")
def dropout(site: NodeSite) -> Results:
    if site.input(2) and not (site.is_constant(2) and not site.values(2)[0]):
        site.remainder = "drops nothing, whatever its training_mode"
    if 1 in site.needed:
        (site.refuses if site.relay else site.misreads)(
            "lacks its mask", "use one that is all true"
        )
        true = ir.Tensor(np.ones(1, bool if site.opset > 9 else site.dtype()))
        mask = site.add("ConstantOfShape", site.add("Shape", site.input(0)), value=true)
        return [site.input(0), mask]
    if not site.relay or (len(site.node.inputs) == 1 and "seed" not in site.attrs):
        return None
    site.refuses("takes neither a seed nor the ratio as an input", "leave them out")
    return site.again(site.input(0), seed=None)


@workaround("Loop", engine="relay")
def loop(site: NodeSite) -> Results:
    if site.input(0) and site.input(1):
        return None
    site.refuses("needs both a trip count and a condition", "give the missing one as a constant")
    count, condition = site.input(0) or np.int64(2**63 - 1), site.input(1) or np.True_
    return site.again(count, condition, *site.node.inputs[2:])
