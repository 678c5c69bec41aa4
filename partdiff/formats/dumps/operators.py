"""Relay's operators, grouped by what the readers need to know about them."""

from __future__ import annotations


def _names(words: str, namespace: str = "") -> frozenset[str]:
    return frozenset(namespace + word for word in words.split())


_UNARY = _names(
    """abs acos acosh asin asinh atan atanh bitwise_not ceil clip copy cos cosh erf exp fast_erf
    fast_exp fast_tanh fixed_point_multiply floor log log10 log2 logical_not negative ones_like
    round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc zeros_like nn.relu nn.leaky_relu"""
)
SAME_TYPE = (
    _UNARY
    | _names("annotation.stop_fusion")
    | _names(
        """bias_add prelu softmax log_softmax fast_softmax lrn l2_normalize layer_norm
        instance_norm group_norm""",
        "nn.",
    )
)
"""The result has the type of the first operand."""

BROADCASTING = _names(
    """add subtract multiply divide floor_divide trunc_divide mod floor_mod trunc_mod power maximum
    minimum left_shift right_shift bitwise_and bitwise_or bitwise_xor logical_and logical_or
    logical_xor"""
)
"""Two operands, and a result of their dtype."""

_COMPARISONS = _names("equal not_equal less less_equal greater greater_equal")
RETYPING = _COMPARISONS | _names("cast cast_like reinterpret isnan isinf isfinite where")
ELEMENTWISE = (
    _UNARY | BROADCASTING | RETYPING | _names("nn.bias_add nn.prelu fixed_point_multiply_per_axis")
)

LOWERED_LAYERS = {
    "nn.contrib_conv2d_NCHWc": "conv2d",
    "nn.contrib_depthwise_conv2d_NCHWc": "conv2d",
    "nn.contrib_conv2d_gemm_without_weight_transform": "conv2d",
    "nn.contrib_conv2d_winograd_without_weight_transform": "conv2d",
    "nn.contrib_conv3d_winograd_without_weight_transform": "conv3d",
    "nn.contrib_dense_pack": "dense",
}
"""What a build turns layers into, and what each still computes."""

LAYERS = frozenset(LOWERED_LAYERS) | _names(
    """conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose dense matmul
    batch_matmul""",
    "nn.",
)
POOLS = frozenset(
    f"nn.{scope}{kind}_pool{rank}d"
    for scope, ranks in (("", "123"), ("adaptive_", "123"), ("global_", "2"))
    for kind in ("avg", "max")
    for rank in ranks
)
VARIADIC = _names("concatenate stack adv_index einsum meshgrid")
ARITY = {
    **dict.fromkeys(BROADCASTING | _COMPARISONS | LAYERS, 2),
    **dict.fromkeys(_names("nn.bias_add nn.prelu take gather gather_nd variance"), 2),
    **dict.fromkeys(_names("cast_like reshape_like slice_like broadcast_to_like"), 2),
    **dict.fromkeys(_names("where scatter_nd scatter_elements"), 3),
    "fixed_point_multiply_per_axis": 4,
}
"""How many tensors an operator reads, where that is not one."""

KNOWN = frozenset().union(
    SAME_TYPE,
    ELEMENTWISE,
    POOLS,
    VARIADIC,
    ARITY,
    _names(
        """all any arange argmax argmin argsort argwhere auto_scheduler_layout_transform
        broadcast_to collapse_sum_like collapse_sum_to contrib_reverse_reshape cumprod cumsum
        device_copy dft expand_dims full full_like invert_permutation layout_transform
        matrix_set_diag max mean meta_schedule_layout_transform min ndarray_size one_hot ones prod
        repeat reshape reverse reverse_sequence searchsorted sequence_mask shape_of sliding_window
        sort sparse_to_dense split squeeze stft strided_set strided_slice sum tile topk transpose
        trilu unique unravel_index zeros"""
    ),
    _names(
        """batch_flatten batch_norm batch_to_space_nd bitpack bitserial_conv2d bitserial_dense
        contrib_conv2d_gemm_weight_transform contrib_conv2d_winograd_weight_transform
        contrib_conv3d_winograd_weight_transform correlation deformable_conv2d depth_to_space dilate
        dropout mirror_pad nll_loss pad space_to_batch_nd space_to_depth sparse_add sparse_conv2d
        sparse_dense sparse_transpose upsampling upsampling3d""",
        "nn.",
    ),
    _names(
        "affine_grid crop_and_resize dilation2d grid_sample resize1d resize2d resize3d resize",
        "image.",
    ),
    _names(
        """all_class_non_max_suppression get_valid_counts multibox_prior multibox_transform_loc
        non_max_suppression proposal regular_non_max_suppression roi_align roi_pool yolo_reorg""",
        "vision.",
    ),
)
