"""Operators on single elements."""

from __future__ import annotations

import math

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.site import NodeSite, Results, workaround


@workaround("Gelu", engine="relay")
def gelu(site: NodeSite) -> Results:
    if site.attrs.get("approximate") != "tanh":
        return None
    site.misreads("ignores approximate='tanh'", "write the approximation out")
    add, x = site.add, site.input(0)
    cubic = add("Add", x, add("Mul", add("Mul", add("Mul", 0.044715, x), x), x))
    gate = add("Add", 1.0, add("Tanh", add("Mul", math.sqrt(2 / math.pi), cubic)))
    return add("Mul", add("Mul", 0.5, x), gate)


@workaround("Clip", engine="relay")
def clip(site: NodeSite) -> Results:
    data, low, high = map(site.input, range(3))
    if site.is_constant(1) and site.is_constant(2) and site.values(1) > site.values(2):
        site.misreads("prefers the lower bound where the bounds cross", "give the upper one twice")
        return site.again(data, high, high)
    if site.is_constant(1) == site.is_constant(2):
        return None
    stock = "drops a constant bound unless the other is constant too"
    if low and high:
        site.misreads(stock, "use Max and Min")
        return site.add("Min", site.add("Max", data, low), high)
    limits = np.finfo(site.dtype()) if site.dtype().kind == "f" else np.iinfo(site.dtype())
    if site.values(1)[0] <= limits.min if low else site.values(2)[0] >= limits.max:
        return None
    if site.dtype().kind != "f":
        site.misreads(stock, "use Max and Min")
        return site.add("Max" if low else "Min", data, low or high)
    site.misreads("drops a bound that stands alone", "give infinity as the other bound")
    return site.again(data, low or -math.inf, high or math.inf)


@workaround("HardSigmoid", "HardSwish", engine="relay")
def hard_gate(site: NodeSite) -> Results:
    if site.dtype() == "float32":
        return None
    site.refuses("takes only float32", "write it with Clip")
    x, alpha = site.input(0), site.attrs.get("alpha", 0.2 if site.op == "HardSigmoid" else 1 / 6)
    line = site.add("Add", site.add("Mul", x, alpha), site.attrs.get("beta", 0.5))
    gate = site.add("Clip", line, min=0.0, max=1.0)
    return gate if site.op == "HardSigmoid" else site.add("Mul", x, gate)


@workaround("Elu", "Selu", "ThresholdedRelu", "Softsign")
def float32_only(site: NodeSite) -> Results:
    if site.dtype() == "float32" or (site.op == "Softsign" and not site.relay):
        return None
    site.refuses("takes only float32", "cast to float32 and back")
    return site.cast(site.again(site.cast(site.input(0), "float32"))[0], site.dtype())


@workaround("Pow", engine="relax")
def power(site: NodeSite) -> Results:
    if site.dtype().kind != "f":
        site.refuses("cannot compile it for integers", "cast to float64 and back")
        operands = [site.cast(tensor, "float64") for tensor in site.node.inputs]
        return site.cast(site.again(*operands)[0], site.dtype())
    if site.dtype(0) == site.dtype(1):
        return None
    site.refuses("needs operands of one type", "cast the exponent")
    return site.again(site.input(0), site.cast(site.input(1), site.dtype()))


@workaround("Softplus", engine="relay")
def softplus(site: NodeSite) -> Results:
    """In a Mish, whose form backends match, the overflow does no harm: tanh makes it 1."""
    result = site.node.outputs[0]
    if not result.is_graph_output() and all(each.op_type == "Tanh" for each in result.consumers()):
        return None
    limit = math.log(np.finfo(site.dtype()).max)
    site.misreads(f"gives infinity above {math.floor(limit)}", "take the exponential of -|x|")
    add, x = site.add, site.input(0)
    rest = add("Log", add("Add", add("Exp", add("Neg", add("Abs", x))), 1.0))
    return add("Add", add("Relu", x), rest)


@workaround("Mean", engine="relay")
def mean(site: NodeSite) -> Results:
    count = len(site.node.inputs)
    if all(site.shape(position) == site.shape() for position in range(count)):
        return None
    site.refuses("does not broadcast its operands", "divide their sum")
    return site.add("Div", site.add("Sum", *site.node.inputs), count)


@workaround("Erfc")
def erfc(site: NodeSite) -> Results:
    """No opset has it, but tf2onnx writes it for Keras' GELU."""
    site.refuses("lacks this operator", "write it as 1 - Erf")
    return site.add("Sub", 1.0, site.add("Erf", site.input(0)))


@workaround("LpNormalization")
def lp_normalisation(site: NodeSite) -> Results:
    site.lacks()
    add, x, axes = site.add, site.input(0), [site.attrs.get("axis", -1)]
    if site.attrs.get("p", 2) == 1:
        norm = add("ReduceSum", add("Abs", x), axes=axes)
    else:
        norm = add("Sqrt", add("ReduceSum", add("Mul", x, x), axes=axes))
    # Zeros stay zeros.
    return add("Div", x, add("Max", norm, float(np.finfo(site.dtype()).tiny)))


@workaround("OneHot")
def one_hot(site: NodeSite) -> Results:
    if site.dtype().kind in "iu" and site.dtype(1).kind in "iu" and not site.shape(1):
        return None
    site.refuses("needs integer indices and a scalar integer depth", "cast them")
    indices = site.input(0) if site.dtype().kind in "iu" else site.cast(site.input(0), "int64")
    return site.again(indices, np.int64(site.values(1)[0]), site.input(2))


@workaround("OneHot", engine="relax")
def one_hot_type(site: NodeSite) -> Results:
    if site.dtype(2).itemsize == 8:
        return None
    site.misreads("gives a result of 64 bits", "choose the values with Where")
    (flags,), (off, on) = site.again(site.input(0), site.input(1), [0, 1]), site.value(2)
    return site.add("Where", site.cast(flags, "bool"), on, off)


@workaround("IsInf", engine="relax")
def is_inf(site: NodeSite) -> Results:
    signs = [site.attrs.get(f"detect_{sign}", 1) for sign in ("negative", "positive")]
    if all(signs):
        return None
    site.misreads("ignores which sign to detect", "compare with zero too")
    either = site.add("IsInf", site.input(0))
    side = site.add(
        "Less" if signs[0] else "Greater", site.input(0), 0.0 if any(signs) else math.inf
    )
    return site.add("And", either, side)
