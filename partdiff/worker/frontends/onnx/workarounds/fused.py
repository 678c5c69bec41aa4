"""What onnxruntime's optimiser fuses, taken apart again."""

from __future__ import annotations

from typing import Any, List

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_PARAMETERS = {"Clip": ("min", "max"), "Selu": ("alpha", "gamma")}


def activated(site: NodeSite, data: Operand, activation: str, values: List[Any]) -> Operand:
    names = _PARAMETERS.get(activation, ("alpha", "beta"))
    return site.add(activation, data, **dict(zip(names, values))) if activation else data


@workaround("com.microsoft.FusedConv")
def convolution(site: NodeSite) -> Results:
    site.lacks()
    attrs = dict(site.attrs)
    activation, values = attrs.pop("activation", ""), attrs.pop("activation_params", [])
    result = site.add("Conv", *site.node.inputs[:3], **attrs)
    if site.input(3):
        result = site.add("Add", result, site.input(3))
    return activated(site, result, activation, values)


@workaround("com.microsoft.FusedGemm")
def gemm(site: NodeSite) -> Results:
    site.lacks()
    own = {key: v for key, v in site.attrs.items() if not key.startswith("activation")}
    values = {key[11:]: v for key, v in site.attrs.items() if key.startswith("activation_")}
    result = site.add("Gemm", *site.node.inputs, **own)
    return site.add(site.attrs.get("activation") or "Identity", result, **values)


@workaround("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def product(site: NodeSite) -> Results:
    site.lacks()
    operands = []
    for position, letter in enumerate("AB"):
        order = plain = list(range(len(site.shape(position))))
        if site.attrs.get(f"transBatch{letter}"):
            order = [*order[1:-1], order[0], order[-1]]
        if site.attrs.get(f"trans{letter}"):
            order = order[:-2] + order[-2:][::-1]
        name = site.input(position)
        operands.append(name if order == plain else site.add("Transpose", name, perm=order))
    result, alpha = site.add("MatMul", *operands), site.attrs.get("alpha", 1.0)
    return result if alpha == 1 else site.add("Mul", result, alpha)


@workaround("com.microsoft.QuickGelu")
def quick_gelu(site: NodeSite) -> Results:
    site.lacks()
    x, alpha = site.input(0), site.attrs.get("alpha", 1.702)
    return site.add("Mul", x, site.add("Sigmoid", x if alpha == 1 else site.add("Mul", x, alpha)))


@workaround("com.microsoft.DynamicQuantizeMatMul")
def dynamic_product(site: NodeSite) -> Results:
    site.lacks()
    data, weights, scale, zero, bias = map(site.input, range(5))
    return _biased(site, quantised_product(site, data, weights, scale, zero), bias)


def quantised_product(
    site: NodeSite, data: Operand, weights: Any, scale: Any, zero: Any
) -> Operand:
    data, data_scale, data_zero = site.several(3, "DynamicQuantizeLinear", data)
    whole = site.cast(site.add("MatMulInteger", data, weights, data_zero, zero), "float32")
    return site.add("Mul", whole, site.add("Mul", data_scale, scale))


@workaround("com.microsoft.MatMulIntegerToFloat")
def integer_product(site: NodeSite) -> Results:
    site.lacks()
    a, b, a_scale, b_scale, a_zero, b_zero, bias = map(site.input, range(7))
    whole = site.cast(site.add("MatMulInteger", a, b, a_zero, b_zero), site.dtype(2))
    return _biased(site, site.add("Mul", whole, site.add("Mul", a_scale, b_scale)), bias)


def _biased(site: NodeSite, data: Operand, bias: Operand) -> Operand:
    return site.add("Add", data, bias) if bias else data


@workaround(
    "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"
)
def skip_normalisation(site: NodeSite) -> Results:
    data, skip, gamma, *rest = map(site.input, range(5))
    centres = site.op == "SkipLayerNormalization"
    beta, bias = rest if centres else (None, rest[0])
    if not centres:
        site.lacks()
    elif beta and bias and len(site.node.outputs) < 4:
        site.remainder = "gives 0 for its statistics" if site.needed not in ([], [0]) else ""
        return None
    else:
        site.refuses("needs both biases, and lacks the sum as a result", "add, then normalise")
    if {1, 2}.intersection(site.needed):
        raise NoEquivalentError("its statistics are used")
    total, epsilon = (
        _biased(site, site.add("Add", data, skip), bias),
        site.attrs.get("epsilon", 1e-12),
    )
    if centres and site.opset >= 17:
        return [
            site.add("LayerNormalization", total, gamma, beta, epsilon=epsilon),
            None,
            None,
            total,
        ]
    centred = site.add("Sub", total, site.add("ReduceMean", total, axes=[-1])) if centres else total
    return [_biased(site, _scaled(site, centred, gamma, [-1], epsilon), beta), None, None, total]


@workaround("SimplifiedLayerNormalization")
def simplified_normalisation(site: NodeSite) -> Results:
    site.lacks()
    if 1 in site.needed:
        raise NoEquivalentError("its statistics are used")
    axes = list(range(len(site.shape())))[site.attrs.get("axis", -1) :]
    return _scaled(site, site.input(0), site.input(1), axes, site.attrs.get("epsilon", 1e-5))


def _scaled(
    site: NodeSite, data: Operand, gamma: Operand, axes: List[int], epsilon: float
) -> Operand:
    power = site.add("ReduceMean", site.add("Mul", data, data), axes=axes)
    return site.add(
        "Mul", site.add("Div", data, site.add("Sqrt", site.add("Add", power, epsilon))), gamma
    )


@workaround("com.microsoft.EmbedLayerNormalization", engine="relay")
def no_segments(site: NodeSite) -> Results:
    if site.input(1):
        return None
    site.refuses("needs segments", "give one segment, whose embedding is zero")
    inputs: List[Any] = list(site.node.inputs)
    inputs[1] = site.add("Mul", site.input(0), 0)
    inputs[4] = np.zeros((1, site.size(1, 2)), site.dtype(2))
    return site.again(*inputs)
