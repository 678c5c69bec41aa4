from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import Aspect, ops

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def bias_add_as_add(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.FoldConstant()(relay.transform.CanonicalizeOps()(mod))


def _applies(obstacle: Obstacle) -> bool:
    if obstacle.verdict and obstacle.refused(Aspect.PRODUCER):
        return "add" in obstacle.verdict.choices
    if obstacle.refused(Aspect.LAYOUT, Aspect.KERNEL_LAYOUT):
        return False
    layer = obstacle.source(obstacle.node)
    return obstacle.node.op == "nn.bias_add" and bool(layer and ops.is_layer(layer))


REWRITE = Rewrite(bias_add_as_add, "spell nn.bias_add as add", _applies)
