from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.relax.rewrites import fold_weights, restore_clips
from partdiff.catalog.relax.rewrites.values import substituted, values_of
from partdiff.catalog.replacement.finding import replacements
from partdiff.catalog.replacement.step import replacing

if TYPE_CHECKING:
    import tvm


def replace(mod: tvm.IRModule, old: str, new: str, when: str = "True") -> tvm.IRModule:
    """Puts `new` wherever `old` is, `when` holds and the type stays."""
    values = values_of(mod)
    return substituted(mod, values, replacements(values, old, new, when))


REWRITE = replacing("relax", replace, restore_clips.REWRITE, fold_weights.REWRITE)
