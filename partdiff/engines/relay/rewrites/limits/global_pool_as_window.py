"""Writes a global or adaptive pool as an ordinary one."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Optional

from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def global_pool_as_window(mod: tvm.IRModule) -> tvm.IRModule:
    def as_window(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        shape, layout, result = value.operands[0].shape, value.attrs.get("layout"), value.shape
        if value.op == "mean" and len(shape) == 4 and not value.attrs["exclude"]:
            axes = sorted(axis % 4 for axis in value.attrs["axis"] or ())
            layout = {"[1, 2]": "NHWC", "[2, 3]": "NCHW"}.get(str(axes))
            result = [1 if axis in axes else size for axis, size in enumerate(shape)]
        if layout not in ("NCHW", "NHWC"):
            return None
        sizes = [(shape[axis], result[axis]) for axis in map(layout.index, "HW")]
        if any(old % new for old, new in sizes):
            return None  # its windows differ in size
        window = [old // new for old, new in sizes]
        strides = [old // new if new > 1 else 1 for old, new in sizes]
        pool = relay.nn.max_pool2d if "max" in value.op else relay.nn.avg_pool2d
        pooled = parts.named(pool(data, window, strides, layout=layout))
        return pooled if result == value.shape else parts.reshaped(pooled, value.shape)

    pools = [f"nn.{how}_{what}_pool2d" for how in ("global", "adaptive") for what in ("max", "avg")]
    return replaced(mod, ["mean", *pools], as_window)


def _arguments(obstacle: Obstacle) -> List[str]:
    op = obstacle.node.op
    is_pool = op.startswith(("nn.global_", "nn.adaptive_")) and op.endswith("pool2d")
    return (
        [""] if is_pool or (op == "mean" and len(obstacle.node.inputs[0].type.shape) == 4) else []
    )


REWRITE = Rewrite(
    global_pool_as_window,
    "write global pools as pools with a window of the image's size",
    within_limits=_arguments,
)
