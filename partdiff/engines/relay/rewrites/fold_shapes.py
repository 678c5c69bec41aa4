from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def fold_shapes(mod: tvm.IRModule) -> tvm.IRModule:
    mod = relay.transform.FoldConstant()(mod)
    return relay.transform.DynamicToStatic()(mod)


def _applies(obstacle: Obstacle) -> bool:
    op = obstacle.node.op
    return op in ("shape_of", "ndarray_size") or op.startswith("dyn.")


REWRITE = Rewrite(fold_shapes, "fold the arithmetic on shapes", _applies)
