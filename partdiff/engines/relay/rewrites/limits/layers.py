"""A convolution or a dense layer in one form, whatever its layouts, and how to build it again."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional

from partdiff.engines.relay.rewrites.limits.parts import (
    Parts,
    is_fixed,
    padding_of,
    replaced,
    weights_of,
)
from partdiff.engines.relay.rewrites.values import RelayTensor

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


class Layer:
    """Its `weights` are [output, input of a group, height, width]. A dense layer has two axes."""

    def __init__(self, parts: Parts, data: Expr, shape: List[int], layout: str, weights: Any):
        self.parts, self.data, self.shape, self.weights = parts, data, shape, weights
        self.layout = layout
        """Of the data. A dense layer's is all N, but for a C at the end."""
        self.op = "nn.conv2d"
        self.kernel_layout = "OIHW" if layout == "NCHW" else "HWIO"
        self.strides, self.dilation, self.groups = [1, 1], [1, 1], 1
        self.padding = [[0, 0], [0, 0]]
        self.output_padding = [0, 0]

    @property
    def kind(self) -> str:
        if self.op != "nn.conv2d":
            return "dense" if self.op == "nn.dense" else "deconv"
        if self.groups == 1:
            return "conv"
        return "depthwise" if self.groups == self.inputs else "grouped"

    @property
    def channel_axis(self) -> int:
        return self.layout.index("C")

    @property
    def image_axes(self) -> List[int]:
        return [self.layout.index("H"), self.layout.index("W")]

    @property
    def inputs(self) -> int:
        return self.weights.shape[1] * self.groups

    @property
    def outputs(self) -> int:
        return len(self.weights)

    @property
    def kernel(self) -> List[int]:
        return list(self.weights.shape[2:])

    @property
    def result_shape(self) -> List[int]:
        """Of a 2-D convolution."""
        shape = self.resized({self.channel_axis: self.outputs})
        for at, axis in enumerate(self.image_axes):
            reach = (self.kernel[at] - 1) * self.dilation[at] + 1
            shape[axis] = (shape[axis] + sum(self.padding[at]) - reach) // self.strides[at] + 1
        return shape

    def resized(self, sizes: Dict[int, int]) -> List[int]:
        """The shape of the data, with other sizes on some axes."""
        return [sizes.get(axis, size) for axis, size in enumerate(self.shape)]

    def but(self, **changes: Any) -> Layer:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def build(self) -> Expr:
        weights, order = self.weights, self.kernel_layout
        if self.kind == "dense":
            dense = relay.nn.dense(self.data, self.parts.constant(weights), self.outputs)
            return self.parts.named(dense)
        # With channels last, TVM's depthwise kernels have the groups before the multiplier.
        if self.kind != "deconv" and order in ("HWIO", "HWOI"):
            order = "HWOI" if self.kind == "depthwise" else "HWIO"
            weights = weights.reshape(self.groups, -1, *self.kernel) if order == "HWOI" else weights
        (top, bottom), (left, right) = self.padding
        function = relay.nn.conv2d
        if self.kind == "deconv":
            function = functools.partial(
                relay.nn.conv2d_transpose, output_padding=self.output_padding
            )
        call = function(
            self.data,
            self.parts.constant(weights.transpose(["OIHW".index(axis) for axis in order])),
            strides=self.strides,
            padding=[top, left, bottom, right],
            dilation=self.dilation,
            groups=self.groups,
            channels=self.outputs,
            kernel_size=self.kernel,
            data_layout=self.layout,
            kernel_layout=order,
        )
        return self.parts.named(call)


def layer_of(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Layer]:
    """None unless it is a layer on floats, in a plain layout, with weights that are constant."""
    if value.op not in ("nn.conv2d", "nn.conv2d_transpose", "nn.dense") or not is_fixed(value):
        return None
    weights, shape, attrs = weights_of(value.operands[1]), value.operands[0].shape, value.attrs
    if weights is None or weights.dtype != value.dtype:
        return None
    if value.op == "nn.dense":
        return Layer(parts, data, shape, "C".rjust(len(shape), "N"), weights).but(op=value.op)
    layout, order = attrs["data_layout"], attrs["kernel_layout"]
    is_plain = layout in ("NCHW", "NHWC") and sorted(order) == sorted("OIHW")
    if not is_plain or attrs["out_layout"] not in ("", layout):
        return None
    if value.op == "nn.conv2d_transpose" and attrs["groups"] > 1:
        return None
    weights = weights.transpose([order.index(axis) for axis in "OIHW"])
    weights = weights.reshape(value.shape[layout.index("C")], -1, *weights.shape[2:])
    return Layer(parts, data, shape, layout, weights).but(
        op=value.op,
        kernel_layout=order,
        strides=attrs["strides"],
        dilation=attrs["dilation"],
        groups=attrs["groups"],
        padding=padding_of(value),
        output_padding=attrs.get("output_padding"),
    )


def rewritten_layers(
    mod: tvm.IRModule, kind: str, rewrite: Callable[[Layer], Optional[Expr]]
) -> tvm.IRModule:
    """Offers each layer of one kind to the function, which returns None to leave it alone."""

    def offer(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        layer = layer_of(value, data, parts)
        return rewrite(layer) if layer and layer.kind == kind else None

    operator = {"dense": "nn.dense", "deconv": "nn.conv2d_transpose"}.get(kind, "nn.conv2d")
    return replaced(mod, [operator], offer)


def identity_layer(like: Layer, data: Expr, shape: List[int]) -> Layer:
    """A 1x1 convolution that returns its data. Changed, it moves data where nothing else may."""
    weights = np.eye(shape[like.channel_axis], dtype=like.weights.dtype)[:, :, None, None]
    return Layer(like.parts, data, shape, like.layout, weights).but(
        kernel_layout=like.kernel_layout
    )
