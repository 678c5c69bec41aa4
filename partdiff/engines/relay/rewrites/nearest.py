"""Which pixels a nearest-neighbour resize picks, as TVM computes them."""

from __future__ import annotations

import math
from typing import Any

from partdiff.snapshot import Node


def picks_like_default(attrs: Any, before: Any, after: Any) -> bool:
    """Whether every output pixel i comes from pixel floor(i * old / new)."""
    mode, layout = attrs["coordinate_transformation_mode"], attrs["layout"]
    rounding = attrs["rounding_method"] or ("round" if mode == "align_corners" else "floor")
    shifts = {  # what each adds before it rounds down
        "floor": [1e-5],
        "ceil": [1 - 1e-5],
        "round_prefer_floor": [0.5 - 1e-5],
        "round_prefer_ceil": [0.5 + 1e-5],
    }.get(rounding, [0.5 - 1e-5, 0.5 + 1e-5])  # a tie may go either way
    for axis in map(layout.index, "HW"):
        old, new = (getattr(s[axis], "value", s[axis]) for s in (before, after))
        if not (isinstance(old, int) and isinstance(new, int)):
            return False
        for i in range(new):
            centre = (i + 0.5) * old / new
            at = {
                "asymmetric": i * old / new,
                "half_pixel": centre - 0.5,
                "pytorch_half_pixel": centre - 0.5 if new > 1 else 0,
                "tf_half_pixel_for_nn": centre,
                "align_corners": i * (old - 1) / max(new - 1, 1),
            }.get(mode)
            if at is None or any(
                min(max(math.floor(at + shift), 0), old - 1) != i * old // new for shift in shifts
            ):
                return False
    return attrs["method"] == "nearest_neighbor" and not attrs["out_dtype"]


def is_plain_resize(node: Node) -> bool:
    """A dump may lack the attributes, and then there is no telling."""
    needed = ("coordinate_transformation_mode", "rounding_method", "method", "layout")
    if node.op != "image.resize2d" or not set(needed) <= set(node.attrs):
        return False
    shapes = node.inputs[0].type.shape, node.type.shape
    attrs = {"out_dtype": "", **node.attrs}
    return all(shapes) and picks_like_default(attrs, *shapes)
