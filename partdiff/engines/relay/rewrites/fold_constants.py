from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite
from partdiff.snapshot import ops

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def fold_constants(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.FoldConstant()(mod)


REWRITE = Rewrite(
    fold_constants,
    "fold constants",
    lambda obstacle: not all(map(ops.is_quantized, obstacle.unfolded())),
)
