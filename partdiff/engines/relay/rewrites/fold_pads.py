from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def fold_pads(mod: tvm.IRModule) -> tvm.IRModule:
    mod = relay.transform.FoldConstant()(mod)
    return relay.transform.FoldExplicitPadding()(mod)


REWRITE = Rewrite(fold_pads, "fold explicit pads into the layers after them", at("pad"))
