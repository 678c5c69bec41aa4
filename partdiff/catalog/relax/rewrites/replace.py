from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.relax.rewrites import fold_weights, restore_clips
from partdiff.catalog.relax.rewrites.values import substituted, values_of
from partdiff.catalog.replacement.finding import replacements
from partdiff.catalog.replacement.step import replacing
from partdiff.catalog.replacement.syntax import parse
from partdiff.catalog.replacement.words import operators
from partdiff.catalog.rewrite import Rewrite

if TYPE_CHECKING:
    import tvm


def replace(mod: tvm.IRModule, old: str, new: str, when: str = "True") -> tvm.IRModule:
    """Puts `new` wherever `old` is, `when` holds and the type stays."""
    values = values_of(mod)
    return substituted(mod, values, replacements(values, old, new, when))


def _needs(argument: str) -> tuple[Rewrite, ...]:
    has_clip = "clip" in operators(parse(argument).old)
    return (restore_clips.REWRITE,) * has_clip + (fold_weights.REWRITE,)


REWRITE = replacing("relax", replace, _needs)
