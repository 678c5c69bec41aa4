"""Adds channels of zeros to a layer's input or output, to reach a count that the backend takes.

The zeros go into the weights of the layers on both sides of the tensor, and through the biases,
activations and pools between them. Only where another operator writes or reads the tensor does
a pad or a slice remain.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Dict, List, Optional, Tuple

from partdiff.engines.relay.rewrites.limits.channelwise import is_channelwise, remade
from partdiff.engines.relay.rewrites.limits.layers import Layer, layer_of
from partdiff.engines.relay.rewrites.limits.parts import Parts, Rebuild
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.refusals import LAYERS, any_of, channel_sizes, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def pad_channels(mod: tvm.IRModule, kind: str, inputs: str, outputs: str) -> tvm.IRModule:
    rebuild = Rebuild(mod)
    layers: Dict[RelayTensor, Layer] = {}
    readers: Dict[RelayTensor, List[RelayTensor]] = {}
    for value in rebuild.values:
        layer = layer_of(value, None, rebuild.parts_of(value))
        if layer and layer.kind != "grouped":
            layers[value] = layer
        for operand in value.operands:
            readers.setdefault(operand, []).append(value)

    def passes_channels(value: RelayTensor, axis: int) -> bool:
        if value in layers:
            layer = layers[value]
            return layer.groups == layer.inputs == layer.outputs > 1 and layer.channel_axis == axis
        return value.shape[axis] > 1 and is_channelwise(value, axis)

    def tied_to(start: RelayTensor, axis: int) -> List[RelayTensor]:
        # All the tensors that must have as many channels as this one.
        found = [start]
        for value in found:
            near = [r for r in readers.get(value, ()) if r.ndim == start.ndim]
            near = [r for r in near if passes_channels(r, axis)]
            near += value.operands if passes_channels(value, axis) else []
            found += [each for each in dict.fromkeys(near) if not (each.constant or each in found)]
        return found

    def enough(count: int, allowed: Sizes) -> int:
        # A count above the largest is made a sum of allowed ones, for a later step to split.
        if allowed.rounded_up(count):
            return allowed.rounded_up(count)
        rest = count % allowed.up_to(count)[0]
        return count - rest + allowed.rounded_up(rest) if rest else count

    widths: Dict[RelayTensor, Tuple[int, int]] = {}  # the axis of the channels, and their new count
    for value, layer in layers.items():
        for tensor, allowed in ((value.operands[0], inputs), (value, outputs)):
            axis, count = widths.get(tensor, (layer.channel_axis, tensor.shape[layer.channel_axis]))
            is_free = layer.groups == 1 or passes_channels(value, axis)
            if layer.kind == kind and is_free and enough(count, Sizes(allowed)) > count:
                wider = axis, enough(count, Sizes(allowed))
                widths.update(dict.fromkeys(tied_to(tensor, axis), wider))
    wide: Dict[RelayTensor, Expr] = {}

    def widened(value: RelayTensor, parts: Parts) -> Expr:
        if value not in wide:
            axis, count = widths[value]
            zeros = {axis: (0, count - value.shape[axis])}
            wide[value] = parts.padded(rebuild.now(value), value.ndim, zeros)
        return wide[value]

    def rebuilt_layer(value: RelayTensor) -> Optional[Expr]:
        layer, data = layers[value], value.operands[0]
        axis = layer.channel_axis
        reads, writes = (widths.get(each, (-1, 0)) for each in (data, value))
        more_inputs = reads[1] - layer.inputs if reads[0] == axis else 0
        more_outputs = writes[1] - layer.outputs if writes[0] == axis else 0
        if not (more_inputs or more_outputs) or not (
            layer.groups == 1 or passes_channels(value, axis)
        ):
            return None
        zeros = [(0, more_outputs), (0, more_inputs if layer.groups == 1 else 0), (0, 0), (0, 0)]
        return layer.but(
            data=widened(data, layer.parts) if more_inputs else rebuild.now(data),
            weights=np.pad(layer.weights, zeros[: layer.weights.ndim]),
            groups=layer.groups + more_inputs if layer.groups > 1 else 1,
        ).build()

    def rebuilt(value: RelayTensor) -> Optional[Expr]:
        axis, count = widths.get(value, (-1, 0))
        if value in layers:
            new, parts = rebuilt_layer(value), layers[value].parts
            if new is None or axis != layers[value].channel_axis:
                return new
        elif count and passes_channels(value, axis):
            # The new channels only have to stay finite, so they repeat the last one's constants.
            def longer(vector: Any) -> Any:
                return np.pad(vector, (0, count - len(vector)), "edge")

            parts = Parts(value.call.span, value.dtype)
            new = remade(value, lambda each: widened(each, parts), longer, value.ndim, axis)
        else:
            return None
        wide[value] = new
        shape = [count if at == axis else size for at, size in enumerate(value.shape)]
        return parts.cropped(new, shape, {axis: range(value.shape[axis])})

    return rebuild.finish(rebuilt)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind, found = kind_of(obstacle.node), []
    if sizes := channel_sizes(obstacle, "input"):
        found.append(f"{kind},{sizes},1..")
    if sizes := channel_sizes(obstacle, "output"):
        found.append(f"{kind},1..,{sizes}")
    return found


def _describe(argument: str) -> str:
    _, inputs, outputs = argument.split(",")
    limits = ["inputs number {1}"] * (inputs != "1..") + ["outputs number {2}"] * (outputs != "1..")
    return worded(f"add channels of zeros to {{0}}, so that {' and '.join(limits)}", argument)


REWRITE = Rewrite(
    pad_channels,
    "add channels of zeros to layers, to get the given numbers of inputs and outputs",
    within_limits=_arguments,
    argument=f"{any_of(LAYERS)},{SIZES},{SIZES}",
    example="conv,8../8,1..",
    describe=_describe,
)
