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
        ("rounds the bounds and the step to whole numbers", "make it a constant"),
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
