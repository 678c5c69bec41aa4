from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relax.rewrites import cancel_transposes
from partdiff.engines.relax.rewrites.values import substituted, values_of
from partdiff.rewrites.replacement.layouts import between_transposes
from partdiff.rewrites.shared import transposing

if TYPE_CHECKING:
    import tvm


def transpose_around(mod: tvm.IRModule, data: str) -> tvm.IRModule:
    values = values_of(mod)
    changes = between_transposes(values, data, "permute_dims")
    return substituted(mod, values, changes)


REWRITE = transposing(transpose_around, ["conv2d"], cancel_transposes.REWRITE)
