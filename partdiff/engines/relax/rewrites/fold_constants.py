from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites import fold_weights
from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def fold_constants(mod: tvm.IRModule) -> tvm.IRModule:
    return relax.transform.DeadCodeElimination()(relax.transform.FoldConstant()(mod))


REWRITE = Rewrite(
    fold_constants,
    "fold constants",
    # An importer's kernel is restored by a rewrite of its own.
    lambda obstacle: "computes" not in obstacle.node.attrs and bool(obstacle.unfolded()),
    before=(fold_weights.REWRITE,),
)
