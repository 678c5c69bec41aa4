from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def cancel_transposes(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.SimplifyExpr()(mod)


REWRITE = Rewrite(
    cancel_transposes,
    "cancel transposes that undo each other",
    at("transpose", "layout_transform"),
)
