"""Relay's rewrites, in the order in which they are best run."""

from partdiff.catalog.relay.rewrites import (
    add_as_bias_add,
    bias_add_as_add,
    cancel_transposes,
    convert_layout,
    flatten_as_reshape,
    fold_batch_norm,
    fold_pads,
    keep_mean_dims,
    maximum_as_leaky_relu,
    mean_as_pool,
    pin_batch,
    pool_as_mean,
    remove_barriers,
    resize_as_upsampling,
    restore_batch_norm,
    simplify_resize,
)
from partdiff.catalog.shared_rewrites import BIND_PARAMS

REWRITES = (
    BIND_PARAMS,
    pin_batch.REWRITE,
    remove_barriers.REWRITE,
    keep_mean_dims.REWRITE,
    convert_layout.REWRITE,
    cancel_transposes.REWRITE,
    fold_batch_norm.REWRITE,
    fold_pads.REWRITE,
    add_as_bias_add.REWRITE,
    bias_add_as_add.REWRITE,
    flatten_as_reshape.REWRITE,
    mean_as_pool.REWRITE,
    pool_as_mean.REWRITE,
    maximum_as_leaky_relu.REWRITE,
    simplify_resize.REWRITE,
    resize_as_upsampling.REWRITE,
    restore_batch_norm.REWRITE,
)
