"""Arithmetic, activations and the other calls that a transpose can move through, as layers."""

from __future__ import annotations

import math
from typing import Callable, Dict, List

from partdiff.snapshot import Node
from partdiff.worker.checks.value_limits import refusal
from partdiff.worker.dpu.layers import BATCH, PyxirError, XLayer
from partdiff.worker.dpu.shapes import broadcast, mismatch
from partdiff.worker.dpu.targets import OLDEST

Builder = Callable[[Node, List[XLayer], str], XLayer]
"""Takes the call, the layers of its operands, and PyXIR's version."""


def _unary(kind: str) -> Builder:
    return lambda node, operands, _: XLayer(kind, node, list(operands[0].shape), operands[:1])


def _along_axis(kind: str) -> Builder:
    def build(node: Node, operands: List[XLayer], _: str) -> XLayer:
        if any(operand.kind != "Constant" for operand in operands[1:]):
            advice = f"PyXIR needs the parameters of {node.op} to be constants. Freeze the model."
            raise PyxirError(IndexError, node, advice)
        return XLayer(kind, node, list(operands[0].shape), operands[:1], axes=[node.attrs["axis"]])

    return build


def _add(node: Node, operands: List[XLayer], version: str) -> XLayer:
    data, other = sorted(operands, key=lambda operand: operand.kind == "Constant")
    if other.kind != "Constant":
        return XLayer("Eltwise", node, list(data.shape), operands)
    length = max(other.shape)
    if length != math.prod(other.shape) or length not in data.shape:
        kind = node.inputs[operands.index(other)].type
        objection = refusal("constant", kind, "a vector as long as one axis", "the constant added")
        shape = broadcast(node, [data.shape, other.shape])
        return XLayer("Add", node, shape, [data, other], objection=objection)
    if version == OLDEST and other is operands[0]:
        advice = "PyXIR 0.3.1 cannot translate an add whose bias is on the left. Swap the operands."
        raise PyxirError(TypeError, node, advice)
    axis = max(axis for axis, size in enumerate(data.shape) if size == length)
    return XLayer("BiasAdd", node, list(data.shape), [data], axes=[axis])


def _multiply(node: Node, operands: List[XLayer], _: str) -> XLayer:
    data, other = sorted(operands, key=lambda operand: operand.kind == "Constant")
    if other.kind == "Constant":
        return XLayer("Scale", node, list(data.shape), [data])
    objection = refusal("constant", "a computed tensor", "a constant", "the second factor")
    shape = broadcast(node, [data.shape, other.shape])
    return XLayer("Multiply", node, shape, operands, objection=objection)


def _maximum(node: Node, operands: List[XLayer], _: str) -> XLayer:
    return XLayer("Maximum", node, broadcast(node, [each.shape for each in operands]), operands)


def _clip(node: Node, operands: List[XLayer], _: str) -> XLayer:
    layer = XLayer("ReLU6", node, list(operands[0].shape), operands)
    for name, bound in (("a_min", 0), ("a_max", 6)):
        if node.attrs[name] != bound:
            layer.kind, layer.objection = "Clip", refusal(name, node.attrs[name], bound)
    return layer


def _prelu(node: Node, operands: List[XLayer], version: str) -> XLayer:
    if version == OLDEST:
        raise prelu_error(NotImplementedError, node)
    return XLayer("pReLU", node, list(operands[0].shape), operands, axes=[node.attrs["axis"]])


def prelu_error(kind: type[Exception], node: Node) -> PyxirError:
    advice = "Use a leaky ReLU with a slope of 0.1, or relu(x) - slope * relu(-x)."
    return PyxirError(kind, node, f"PyXIR fails on nn.prelu. {advice}")


def _concatenate(node: Node, operands: List[XLayer], _: str) -> XLayer:
    shapes = [operand.shape for operand in operands]
    shape = list(shapes[0])
    axis = node.attrs["axis"] % len(shape)
    others = [set(sizes) - {BATCH} for index, sizes in enumerate(zip(*shapes)) if index != axis]
    if len(set(map(len, shapes))) > 1 or any(len(sizes) > 1 for sizes in others):
        raise mismatch(AssertionError, node, shapes)
    shape[axis] = sum(each[axis] for each in shapes)
    return XLayer("Concat", node, shape, operands, axes=[axis])


def _mean(node: Node, operands: List[XLayer], _: str) -> XLayer:
    axes, data = node.attrs["axis"], operands[0].shape
    if axes is None:
        raise PyxirError(TypeError, node, "PyXIR cannot translate a mean without axes. List them.")
    if node.attrs["exclude"]:
        axes = [axis for axis in range(len(data)) if axis not in axes]
    kept = [axis for axis in range(len(data)) if node.attrs["keepdims"] or axis not in axes]
    shape = [1 if axis in axes else data[axis] for axis in kept]
    return XLayer("Mean", node, shape, operands, axes=list(axes))


def _pad(node: Node, operands: List[XLayer], version: str) -> XLayer:
    data, widths = operands[0], node.attrs["pad_width"]
    if any(operand.kind != "Constant" for operand in operands[1:]):
        raise PyxirError(AssertionError, node, "PyXIR needs a constant to pad with. Pad with 0.")
    if version == OLDEST and pad_value(node) != 0:
        advice = "PyXIR 0.3.1 cannot translate a pad with a value other than 0. Pad with 0."
        raise PyxirError(NotImplementedError, node, advice)
    if len(data.shape) != 4:
        advice = "PyXIR translates only pads of four-dimensional tensors. Reshape around this one."
        raise PyxirError(NotImplementedError, node, advice)
    shape = [size + sum(sides) for size, sides in zip(data.shape, widths)]
    return XLayer("Pad", node, shape, [data], padding=widths)


def pad_value(node: Node) -> float:
    value = node.inputs[1].value if len(node.inputs) > 1 else node.attrs["pad_value"]
    return math.inf if value is None else value


BUILDERS: Dict[str, Builder] = {
    "add": _add,
    "cast": _unary("Cast"),
    "clip": _clip,
    "concatenate": _concatenate,
    "maximum": _maximum,
    "mean": _mean,
    "multiply": _multiply,
    "nn.batch_norm": _along_axis("BatchNorm"),
    "nn.bias_add": _along_axis("BiasAdd"),
    "nn.dropout": _unary("Dropout"),
    "nn.leaky_relu": _unary("LeakyReLU"),
    "nn.pad": _pad,
    "nn.prelu": _prelu,
    "nn.relu": _unary("ReLU"),
}
