from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def fold_batch_norm(mod: tvm.IRModule) -> tvm.IRModule:
    passes = [
        relay.transform.SimplifyInference(),
        relay.transform.CanonicalizeOps(),
        relay.transform.FoldConstant(),
        relay.transform.FoldScaleAxis(),
        relay.transform.SimplifyExpr(),  # joins the two additions
        relay.transform.FoldConstant(),
    ]
    return tvm.transform.Sequential(passes)(mod)


REWRITE = Rewrite(fold_batch_norm, "fold batch norms into the weights", at("batch_norm"))
