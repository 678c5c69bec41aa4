"""The operators that treat each channel alone, so that a change to the channels can pass them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional, Tuple

from partdiff.engines.relay.rewrites.limits.parts import Parts, Rebuild, weights_of
from partdiff.engines.relay.rewrites.values import RelayTensor

if TYPE_CHECKING:
    from tvm import relay
    from tvm.relay import Expr


def is_channelwise(value: RelayTensor, axis: int) -> bool:
    """Whether channel i of its result comes from channel i of its data, and from nothing else."""
    if not value.op or value.constant or None in value.operands or not all(value.shape):
        return False
    if "pool2d" in value.op or value.op in ("nn.upsampling", "image.resize2d"):
        return value.attrs["layout"] in ("NCHW", "NHWC") and value.attrs["layout"][axis] == "C"
    if value.op in ("nn.bias_add", "nn.batch_norm", "nn.prelu"):
        known = all(weights_of(each) is not None for each in value.operands[1:])
        return known and value.attrs["axis"] % value.ndim == axis
    if value.op not in ("add", "subtract", "multiply", "maximum", "minimum"):
        return value.op in ("nn.relu", "nn.leaky_relu", "clip", "sigmoid", "tanh", "erf")
    for operand in value.operands:
        shape = [1] * (value.ndim - operand.ndim) + operand.shape
        if not operand.constant:
            if operand.ndim != value.ndim or shape[axis] != value.shape[axis]:
                return False
        elif weights_of(operand) is None or math.prod(shape) != shape[axis]:
            return False
    return True


def remade(
    value: RelayTensor,
    tensor: Callable[[RelayTensor], Expr],
    vector: Callable[[Any], Any],
    rank: int,
    axis: int,
) -> Expr:
    """A channelwise operator on other data, which has this rank and this axis of channels.

    `tensor` gives its new data, and `vector` changes a constant with a value for each channel.
    """
    has_axis = "axis" in value.attrs
    arguments = []
    for operand in value.operands:
        if not operand.constant:
            arguments.append(tensor(operand))
        elif operand.ndim == 0:
            arguments.append(operand.key)
        else:
            array = operand.array.reshape(-1)
            array = vector(array) if array.size > 1 or has_axis else array
            shape = [-1] if has_axis else [-1, *[1] * (rank - 1 - axis)]
            arguments.append(relay.const(array.reshape(shape), operand.dtype))
    call = value.call
    if has_axis:
        function = getattr(relay.nn, value.op[len("nn.") :])
        call = function(*arguments, **{**value.attrs, "axis": axis})
        call = getattr(call, "tuple_value", call)
    call = relay.Call(call.op, arguments, call.attrs, None, value.call.span)
    return relay.TupleGetItem(call, 0) if value.op == "nn.batch_norm" else call


class ImageView:
    """Computes tensors of two or three axes as images, and reshapes back only where it must."""

    def __init__(self, rebuild: Rebuild, layout: str) -> None:
        self._rebuild, self.layout = rebuild, layout
        self._images: Dict[RelayTensor, Tuple[Expr, int]] = {}
        """The tensors that exist as images too, each with its own axis of channels."""

    def shape(self, value: RelayTensor) -> List[int]:
        """Its height is 1, and for a matrix its width too."""
        batch, *rest = value.shape
        if len(rest) == 1:
            return [batch, *rest, 1, 1] if self.layout == "NCHW" else [batch, 1, 1, *rest]
        return [batch, rest[0], 1, rest[1]] if self.layout == "NCHW" else [batch, 1, *rest]

    def image(self, value: RelayTensor, parts: Parts) -> Expr:
        if value in self._images:
            return self._images[value][0]
        return parts.reshaped(self._rebuild.now(value), self.shape(value))

    def computed(self, value: RelayTensor, image: Expr, parts: Parts) -> Expr:
        """Records that the image holds the tensor. Returns it in the tensor's own shape."""
        self._images[value] = image, 1 if self.layout == "NCHW" else value.ndim - 1
        return parts.reshaped(image, value.shape)

    def follow(self, value: RelayTensor) -> Optional[Expr]:
        """A bias or an activation of such tensors is computed on their images. Otherwise None."""
        data = [each for each in value.operands if each is None or not each.constant]
        if not data or not all(each in self._images for each in data):
            return None
        if not is_channelwise(value, self._images[data[0]][1]):
            return None
        axis = self.layout.index("C")
        image = remade(value, lambda each: self._images[each][0], lambda same: same, 4, axis)
        return self.computed(value, image, Parts(value.call.span, value.dtype))
