"""The rewrites that bring an operator within a backend's limits.

Each takes the limit as its argument, and rewrites every operator of one kind that is past it.
"""

from partdiff.engines.relay.rewrites.limits import (
    cascade_kernels,
    chain_pools,
    conv1d_as_conv2d,
    deconv_as_conv,
    dense_as_conv2d,
    even_padding,
    expand_dilation,
    global_pool_as_window,
    merge_groups,
    pad_as_slices,
    pad_channels,
    pool_as_conv,
    reorder_shuffles,
    separate_padding,
    shuffle_as_deconv,
    space_to_depth,
    split_dilated,
    split_groups,
    split_inputs,
    split_kernels,
    split_outputs,
    subsample_strides,
)

TO_IMAGES = (conv1d_as_conv2d.REWRITE, dense_as_conv2d.REWRITE)
"""These run before a layout is converted, since they make layers that need converting."""
ON_IMAGES = tuple(
    each.REWRITE
    for each in (
        deconv_as_conv,
        reorder_shuffles,
        shuffle_as_deconv,
        pad_as_slices,
        global_pool_as_window,
        pool_as_conv,
        split_groups,
        merge_groups,
        split_dilated,
        expand_dilation,
        space_to_depth,
        subsample_strides,
        even_padding,
        cascade_kernels,
        split_kernels,
        chain_pools,
        separate_padding,
        pad_channels,
        split_outputs,
        split_inputs,
    )
)
"""These run once batch norms and pads are folded, which is simpler while a layer is whole."""
IN_ORDER = (*TO_IMAGES, *ON_IMAGES)
"""As they run. What one step makes may be past another limit, which a later step then meets."""

_LAST_RESORTS = [
    each.REWRITE
    for each in (
        even_padding,
        expand_dilation,
        split_groups,
        cascade_kernels,
        merge_groups,
        pool_as_conv,
        shuffle_as_deconv,
        deconv_as_conv,
        dense_as_conv2d,
    )
]
BY_PREFERENCE = [*(each for each in IN_ORDER if each not in _LAST_RESORTS), *_LAST_RESORTS]
"""As they are tried. Those that add the most work, or change the kind of operator, come last."""
