"""Which operators each patch is for, what TVM does without it, and what it does."""

from __future__ import annotations

from typing import Any, Callable, Container, Dict, List, Tuple

from partdiff.worker.engines.relay.importers import tf_patches as patches

Patches = Dict[str, List[Callable[..., Any]]]
"""By operator, in the order in which they wrap its converter."""

_INDEXED = ("ArgMax", "ArgMin", "ExpandDims", "GatherV2", "MirrorPad", "OneHot", "Split", "SplitV")
_TABLE = {
    patches.grouped_convolution: (
        ("Conv2D", "Conv3D"),
        ("has no grouped convolution", "tell it the number of groups"),
    ),
    patches.transposed_size: (
        ("Conv2DBackpropInput", "Conv3DBackpropInputV2"),
        ("does not make the result the size that is asked for", "tell it that size"),
    ),
    patches.resize: (
        ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"),
        (
            "does not interpolate as TensorFlow does",
            "pass on half_pixel_centers and TensorFlow's mode",
        ),
    ),
    patches.broadcast_batches: (
        ("BatchMatMul", "BatchMatMulV2"),
        ("needs both matrices to have the same batch dimensions", "broadcast them first"),
    ),
    patches.computed_operands: (
        ("Mean", "Sum", "Prod", "ReverseV2", *_INDEXED),
        ("needs a constant for an axis or a size that the model computes", "compute it beforehand"),
    ),
    patches.several_axes: (
        ("Prod", "ReverseV2"),
        ("takes one axis only", "go through the axes one by one"),
    ),
    patches.no_axes: (
        ("All", "Any", "Max", "Min", "Mean", "Sum"),
        ("does not take an empty list of axes to mean none", "pass over the node"),
    ),
    patches.open_split: (
        ("SplitV",),
        ("takes the size -1, which means the rest, as it stands", "give every size"),
    ),
    patches.fractional_range: (
        ("Range",),
        ("rounds its operands, and mistakes a start that is computed", "count the steps"),
    ),
    patches.batch_norm: (
        ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"),
        (
            "ignores is_training, and takes only images and stored statistics",
            "give Relay's batch_norm the axis and the statistics",
        ),
    ),
    patches.channel_bias: (
        ("BiasAdd",),
        ("takes all data with the channels first for images", "reshape the bias to their rank"),
    ),
    patches.single_channel: (
        ("DepthwiseConv2dNative",),
        ("fails on one channel with a multiplier", "import it as a plain convolution"),
    ),
    patches.dilation_padding: (("Dilation2D",), ("pads with zeros", "pad with -inf")),
    patches.tensor_bounds: (
        ("ClipByValue",),
        ("needs constant scalars as bounds", "use a minimum and a maximum"),
    ),
    patches.norm_type: (
        ("EuclideanNorm",),
        ("always gives float32, and takes no axes to mean all", "write the norm out"),
    ),
    patches.narrow_integers: (
        ("ArgMax", "ArgMin"),
        ("gives -1 where every value is at the end of its type's range", "cast to int32"),
    ),
    patches.double_to_half: (
        ("Cast",),
        ("gives noise for float64 to float16 on a CPU", "go by way of float32"),
    ),
    patches.cumulative_sum: (("Cumsum",), ("has no converter for Cumsum", "use Relay's cumsum")),
    patches.band_part: (
        ("MatrixBandPart",),
        ("has no converter for MatrixBandPart", "select by a constant mask"),
    ),
}
ADDED = ("Cumsum", "MatrixBandPart")


def patches_for(ops: Container[str], known: Container[str]) -> Patches:
    found: Patches = {}
    for patch, (targets, _) in _TABLE.items():
        for op in targets:
            if op in ops and not (op in ADDED and op in known):
                found.setdefault(op, []).append(patch)
    return found


def wording(patch: Any) -> Tuple[str, str]:
    return _TABLE[patch][1]
