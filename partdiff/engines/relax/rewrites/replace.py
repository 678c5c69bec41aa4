from __future__ import annotations

from partdiff.catalog.step import replacing
from partdiff.engines.relax.rewrites import fold_weights, restore_clips
from partdiff.rewrites.replacement.syntax import parse
from partdiff.rewrites.replacement.words import operators
from partdiff.rewrites.rewrite import Rewrite


def _needs(argument: str) -> tuple[Rewrite, ...]:
    if "clip" in operators(parse(argument).old):
        return restore_clips.REWRITE, fold_weights.REWRITE
    return (fold_weights.REWRITE,)


REWRITE = replacing("relax", _needs)
