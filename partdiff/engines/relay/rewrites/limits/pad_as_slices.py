"""Writes a pad that mirrors or repeats the edge as slices and concatenations."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm.relay import Expr


def pad_as_slices(mod: tvm.IRModule, way: str) -> tvm.IRModule:
    def as_slices(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        mode = (value.attrs.get("pad_mode") or value.attrs["mode"]).lower()
        shape, widths = list(value.operands[0].shape), value.attrs["pad_width"]
        if mode == "constant" or np.min(widths) < 0:
            return None
        if mode != "edge" and any(max(pair) >= size for pair, size in zip(widths, shape)):
            return None
        for axis, (before, after) in enumerate(widths):
            sources = np.pad(np.arange(shape[axis]), (before, after), mode).tolist()
            first, last = sources[:before], sources[before + shape[axis] :]
            rows = {
                at: parts.cropped(data, shape, {axis: range(at, at + 1)}, way)
                for at in first + last
            }
            data = parts.joined([*map(rows.get, first), data, *map(rows.get, last)], axis)
            shape[axis] = len(sources)
        return data

    return replaced(mod, ["nn.pad", "nn.mirror_pad"], as_slices)


def _arguments(obstacle: Obstacle) -> List[str]:
    node = obstacle.node
    copies = node.op == "nn.pad" and node.attrs["pad_mode"] != "constant"
    return ["slice", "split"] if copies or node.op == "nn.mirror_pad" else []


REWRITE = Rewrite(
    pad_as_slices,
    "write reflect, symmetric and edge pads as {}s and concatenations",
    within_limits=_arguments,
    argument="slice|split",
    example="slice or split",
)
