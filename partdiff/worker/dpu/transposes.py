"""Moves transposes up and then down until they meet their inverses, as PyXIR does.

Where one comes to rest decides which layers are neighbours, and so what the checks see.
"""

from __future__ import annotations

from typing import Callable, Dict, Hashable, List, Sequence

from partdiff.engines.relay.rewrites import keep_mean_dims
from partdiff.worker.dpu.layers import PyxirError, XLayer, visiting_order
from partdiff.worker.dpu.targets import OLDEST

_PERMEABLE = (
    "BatchNorm BiasAdd Cast Clip Concat Eltwise LeakyReLU Maximum Mean Pad pReLU ReLU ReLU6 Scale"
)
_ROUNDS = 2


def settle_transposes(root: XLayer, version: str) -> None:
    mover = _Mover([*_PERMEABLE.split(), *([] if version == OLDEST else ["Dropout"])])
    for _ in range(_ROUNDS):
        _repeat(mover.lift, root)
        _repeat(mover.sink, root)


def _repeat(move: Callable[[XLayer], bool], root: XLayer) -> None:
    moved = True
    while moved:
        # A layer that was removed earlier in the sweep has no inputs left.
        moved = sum(move(layer) for layer in visiting_order(root) if layer.inputs) > 0


class _Mover:
    def __init__(self, permeable: Sequence[str]) -> None:
        self._permeable = permeable
        # PyXIR names a moved transpose after the ones it replaces, and raises if two names clash.
        self._names: Dict[XLayer, int] = {}
        self._numbers: Dict[Hashable, int] = {}
        self._holders: Dict[int, XLayer] = {}

    def lift(self, layer: XLayer) -> bool:
        below = list(layer.consumers)
        if not _alike(below):
            return False
        if layer.kind == "Transpose":
            return _cancel(layer, below)
        if layer.kind not in self._permeable:
            return False
        axes = below[0].axes
        for transpose in below:
            _remove(transpose)
        for index, producer in enumerate(dict.fromkeys(layer.inputs)):
            if len(producer.shape) < len(axes):
                raise PyxirError(
                    IndexError,
                    layer.node,
                    f"PyXIR moves a transpose up through this {layer.call.op}, and fails on its "
                    "operand of fewer dimensions. Give every operand four dimensions, or use "
                    "another operator.",
                )
            self._insert(producer, layer, below, ("lifted", index), layer)
        _permute(layer, axes)
        return True

    def sink(self, layer: XLayer) -> bool:
        above = list(layer.inputs)
        if not _alike(above):
            return False
        if layer.kind == "Transpose":
            return _cancel(above[0], [layer])
        if layer.kind not in self._permeable:
            return False
        for transpose in above:
            if not transpose.inputs:
                advice = f"PyXIR fails on a {layer.call.op} of a tensor with itself. Rewrite it."
                raise PyxirError(ValueError, layer.node, advice)
            _bypass(transpose, layer)
            if not transpose.consumers:
                _remove(transpose)
        readers = list(layer.consumers)
        for index, reader in enumerate(readers):
            self._insert(layer, reader, above, ("sunk", index if len(readers) > 1 else None), layer)
        axes = above[0].axes
        _permute(layer, [axes[axis] for axis in axes])  # the inverse, between NCHW and NHWC
        return True

    def _insert(
        self, producer: XLayer, reader: XLayer, old: List[XLayer], how: Hashable, passed: XLayer
    ) -> None:
        former = [self._names.get(each, each) for each in old]
        name = self._numbers.setdefault((how, *former), len(self._numbers))
        if name in self._holders and self._holders[name].inputs:
            raise PyxirError(
                ValueError,
                passed.node,
                "PyXIR moves one transpose down two branches and gives both copies one name. Put "
                "a bias or a batch norm between the layer above and the fork.",
            )
        new = XLayer("Transpose", None, producer.shape, axes=old[0].axes)
        new.inputs, new.consumers = [producer], [reader]
        producer.consumers = [new if each is reader else each for each in producer.consumers]
        reader.inputs = [new if each is producer else each for each in reader.inputs]
        self._names[new], self._holders[name] = name, new


def _alike(layers: Sequence[XLayer]) -> bool:
    return bool(layers) and all(
        layer.kind == "Transpose" and layer.axes == layers[0].axes for layer in layers
    )


def _cancel(first: XLayer, seconds: List[XLayer]) -> bool:
    """`first` goes even if it has other readers."""
    if len(first.axes) != 4 or [first.axes[axis] for axis in seconds[0].axes] != [0, 1, 2, 3]:
        return False
    for transpose in (*seconds, first):
        _remove(transpose)
    return True


def _bypass(transpose: XLayer, reader: XLayer) -> None:
    source = transpose.inputs[0]
    reader.inputs = [source if each is transpose else each for each in reader.inputs]
    transpose.consumers = [each for each in transpose.consumers if each is not reader]
    if reader not in source.consumers:
        source.consumers.append(reader)


def _remove(transpose: XLayer) -> None:
    source = transpose.inputs[0]
    place = source.consumers.index(transpose)
    source.consumers[place : place + 1] = [
        reader for reader in transpose.consumers if reader not in source.consumers
    ]
    for reader in transpose.consumers:
        reader.inputs = [source if each is transpose else each for each in reader.inputs]
    transpose.inputs, transpose.consumers = [], []


def _permute(layer: XLayer, axes: List[int]) -> None:
    if len(layer.shape) < len(axes) and layer.kind != "Mean":
        advice = "PyXIR moves a transpose through an add whose first operand is the smaller one."
        raise PyxirError(IndexError, layer.node, f"{advice} Swap the operands.")
    if len(layer.shape) < len(axes):
        raise PyxirError(
            IndexError,
            layer.node,
            "PyXIR moves a transpose through a mean that drops its axes, such as a global "
            "average after a convolution block, and runs out of dimensions. Give the mean "
            "keepdims=True and reshape afterwards.",
            keep_mean_dims.REWRITE.step(),
        )
    if any(axis not in axes for axis in layer.axes):
        raise PyxirError(
            ValueError,
            layer.node,
            f"PyXIR cannot move a transpose through a {layer.call.op} over the axes {layer.axes}. "
            "Count the axes from 0, and keep the dimensions.",
        )
    layer.shape = [layer.shape[axis] for axis in axes]
    layer.axes = [axes.index(axis) for axis in layer.axes]
    if layer.kind == "Pad":
        layer.padding = [layer.padding[axis] for axis in axes]
