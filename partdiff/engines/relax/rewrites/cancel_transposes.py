from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites.values import substituted, values_of
from partdiff.rewrites.replacement.transposes import count_transposes, sunk_transposes
from partdiff.rewrites.rewrite import Rewrite, at

if TYPE_CHECKING:
    import tvm


def cancel_transposes(mod: tvm.IRModule) -> tvm.IRModule:
    values = values_of(mod)
    sunk = substituted(mod, values, sunk_transposes(values, "permute_dims"))
    fewer = count_transposes(values_of(sunk)) <= count_transposes(values)
    return sunk if fewer else mod


REWRITE = Rewrite(cancel_transposes, "cancel transposes that undo each other", at("permute_dims"))
