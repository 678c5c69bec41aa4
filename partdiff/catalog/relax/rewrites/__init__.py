"""Relax's rewrites, in the order in which they are best run."""

from partdiff.catalog.relax.rewrites import (
    cancel_transposes,
    convert_layout,
    fold_batch_norm,
    fold_pads,
    fold_weights,
    pin_batch,
    restore_clips,
    restore_pads,
)
from partdiff.catalog.shared_rewrites import BIND_PARAMS

REWRITES = (
    BIND_PARAMS,
    pin_batch.REWRITE,
    restore_clips.REWRITE,
    restore_pads.REWRITE,
    fold_pads.REWRITE,
    fold_batch_norm.REWRITE,
    convert_layout.REWRITE,
    cancel_transposes.REWRITE,
    fold_weights.REWRITE,
)
