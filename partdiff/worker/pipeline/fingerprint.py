"""A few numbers that recognise a layer's weights in another export of the model."""

from __future__ import annotations

from typing import Any, List

import numpy as np

from partdiff.snapshot import Node, ops

CHANNELS = 12
# Weight decay leaves unused channels so small that scaling them loses their digits.
_DEAD = 1e-20


def fingerprint(layer: Node, weight: Any) -> List[float]:
    """The sum and the peak of a spread of output channels, each over the channel's norm.

    Neither changes when a channel's weights are reordered (another layout) or scaled (a folded
    batch norm, or symmetric quantisation). A dead channel gives two zeros.
    """
    axis = ops.kernel_output_axis(layer)
    if axis is None or weight.size == 0:
        return []
    rows = np.moveaxis(weight, axis, 0)
    channels = _output_channels(layer)
    if channels and channels != len(rows) and rows.size % channels == 0:
        rows = _regrouped(layer, weight, channels)
    picked = np.linspace(0, len(rows) - 1, min(CHANNELS, len(rows))).astype(int)
    sample = rows[picked].reshape(len(picked), -1).astype(np.float64)
    sample = np.nan_to_num(sample, posinf=0.0, neginf=0.0)
    norms = np.sqrt(np.square(sample).sum(axis=1))
    norms[norms < _DEAD] = np.inf
    features = np.stack([np.abs(sample.sum(axis=1)), np.abs(sample).max(axis=1)], axis=1)
    return [round(float(value), 4) for value in (features / norms[:, None]).ravel()]


def _output_channels(layer: Node) -> int:
    shape = layer.type.shape
    if ops.family(layer) != "conv" or not shape:
        return 0
    return shape[ops.channel_axis(layer, len(shape))] or 0


def _regrouped(layer: Node, weight: Any, channels: int) -> Any:
    """One row for each output channel, where the layout spreads them over two axes."""
    layout = str(layer.attrs.get("kernel_layout", ""))
    if len(layout) == weight.ndim:
        leading = [layout.index(axis) for axis in "GOI" if axis in layout]
        weight = np.moveaxis(weight, leading, list(range(len(leading))))
    return weight.reshape(channels, -1)
