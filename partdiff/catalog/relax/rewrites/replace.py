from __future__ import annotations

from partdiff.catalog.relax.rewrites import fold_weights, restore_clips
from partdiff.catalog.replacement.step import replacing
from partdiff.catalog.replacement.syntax import parse
from partdiff.catalog.replacement.words import operators
from partdiff.catalog.rewrite import Rewrite


def _needs(argument: str) -> tuple[Rewrite, ...]:
    if "clip" in operators(parse(argument).old):
        return restore_clips.REWRITE, fold_weights.REWRITE
    return (fold_weights.REWRITE,)


REWRITE = replacing("relax", _needs)
