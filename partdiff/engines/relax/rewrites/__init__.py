"""Relax's rewrites, in the order in which they are best run."""

from partdiff.engines.relax.rewrites import (
    cancel_transposes,
    convert_layout,
    fold_batch_norm,
    fold_constants,
    fold_pads,
    fold_weights,
    pin_batch,
    replace,
    restore_clips,
    restore_pads,
    transpose_around,
)
from partdiff.rewrites.shared import BIND_PARAMS

REWRITES = (
    BIND_PARAMS,
    replace.REWRITE,
    pin_batch.REWRITE,
    restore_clips.REWRITE,
    restore_pads.REWRITE,
    fold_constants.REWRITE,
    fold_pads.REWRITE,
    fold_batch_norm.REWRITE,
    convert_layout.REWRITE,
    transpose_around.REWRITE,
    cancel_transposes.REWRITE,
    fold_weights.REWRITE,
)
