"""The shapes of convolutions and pools. Attributes that make no sense raise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

CONVOLUTIONS = ("nn.conv1d", "nn.conv2d", "nn.conv3d")


def kernel(data: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
    if attrs["groups"] != 1:  # TVM takes a depthwise kernel in either of two shapes
        raise ValueError
    sizes = dict(zip(_spatial(attrs["data_layout"]), attrs["kernel_size"], strict=True))
    sizes["O"] = int(attrs["channels"])
    sizes["I"] = _by_axis(attrs["data_layout"], data)["C"]
    return [sizes[axis] for axis in attrs["kernel_layout"]]


def _convolve(shapes: list[Sequence[Any]], attrs: dict[str, Any]) -> list[Any]:
    layout = attrs["data_layout"]
    weight = _by_axis(attrs["kernel_layout"], shapes[1])
    sizes = _slide(_by_axis(layout, shapes[0]), [weight[a] for a in _spatial(layout)], attrs)
    if not attrs["channels"] and attrs["groups"] != 1 and weight["I"] != 1:
        raise ValueError
    sizes["C"] = attrs["channels"] or weight["O"]
    return [sizes[axis] for axis in attrs["out_layout"] or layout]


def _pool(shapes: list[Sequence[Any]], attrs: dict[str, Any]) -> list[Any]:
    return list(_slide(_by_axis(attrs["layout"], shapes[0]), attrs["pool_size"], attrs).values())


def _pool_all(shapes: list[Sequence[Any]], attrs: dict[str, Any]) -> list[Any]:
    return [size if a in "NC" else 1 for a, size in _by_axis(attrs["layout"], shapes[0]).items()]


def _slide(sizes: dict[str, Any], window: Sequence[Any], attrs: dict[str, Any]) -> dict[str, Any]:
    axes = _spatial("".join(sizes))
    padding = list(attrs["padding"])
    padding *= 2 * len(axes) // len(padding)
    for at, axis in enumerate(axes):
        stride = int(attrs["strides"][at])
        reach = (window[at] - 1) * int(attrs["dilation"][at]) + 1
        room = sizes[axis] + padding[at] + padding[at + len(axes)] - reach
        sizes[axis] = (room + (stride - 1 if attrs.get("ceil_mode") else 0)) // stride + 1
    return sizes


def _by_axis(layout: str, shape: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(layout, shape, strict=True))


def _spatial(layout: str) -> list[str]:
    return [axis for axis in "DHW" if axis in layout]


RULES = {
    **dict.fromkeys(CONVOLUTIONS, _convolve),
    **{f"nn.{kind}_pool{rank}d": _pool for kind in ("max", "avg") for rank in (1, 2, 3)},
    **dict.fromkeys(("nn.global_avg_pool2d", "nn.global_max_pool2d"), _pool_all),
}
