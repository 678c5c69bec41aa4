from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relay.rewrites.values import substituted, values_of
from partdiff.rewrites.replacement.transposes import count_transposes, sunk_transposes
from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def cancel_transposes(mod: tvm.IRModule) -> tvm.IRModule:
    values = values_of(mod)
    sunk = substituted(mod, values, sunk_transposes(values, "transpose"))
    fewer = count_transposes(values_of(sunk)) <= count_transposes(values)
    return relay.transform.SimplifyExpr()(sunk if fewer else mod)


REWRITE = Rewrite(
    cancel_transposes, "cancel transposes that undo each other", at("transpose", "layout_transform")
)
