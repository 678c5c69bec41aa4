"""Which operators can work on transposed data, and with which attributes."""

# ruff: noqa: SIM905  (a list of names would take a line for each)
from __future__ import annotations

from typing import Any, List, Sequence

from partdiff.rewrites.replacement.tensors import ModelTensor

ELEMENTWISE = """abs add astype cast ceil clip copy cos divide equal erf exp
    floor floor_divide floor_mod gelu gelu_tanh greater greater_equal leaky_relu
    leakyrelu less less_equal log logical_and logical_not logical_or maximum
    minimum mod multiply negative not_equal power relu round rsqrt sigmoid sign
    silu sin softplus sqrt square stop_fusion subtract tan tanh where""".split()
JOINS = ["concatenate", "concat"]
ALONG_AN_AXIS = """batch_norm bias_add cumsum dequantize l2_normalize
    log_softmax lrn prelu quantize repeat requantize softmax split""".split()
REDUCTIONS = ["sum", "mean", "max", "min", "prod", "variance", "std"]


def permuted(items: Any, axes: Sequence[int]) -> List[Any]:
    return [items[axis] for axis in axes]


def inverse(axes: Sequence[int]) -> List[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def transposes(value: ModelTensor) -> List[int]:
    """The axes by which the operator transposes, if that is all it does."""
    if value.op in ("transpose", "permute_dims"):
        axes = value.attrs["axes"] or reversed(range(value.ndim))
        return [axis % value.ndim for axis in axes]
    if value.op != "layout_transform" or "src_layout" not in value.attrs:
        return []
    old, new = value.attrs["src_layout"], value.attrs["dst_layout"]
    return list(map(old.index, new)) if sorted(old) == sorted(new) else []


def broadcasts(op: str) -> bool:
    """Whether its constants have the data's axes."""
    return op.rpartition(".")[2] in ELEMENTWISE + JOINS and "qnn" not in op


def turned_constant(array: Any, axes: Sequence[int]) -> Any:
    """A constant that broadcasts against transposed data as `array` did against the old."""
    wide = array[(None,) * (len(axes) - array.ndim)].transpose(inverse(axes))
    while array.ndim < len(axes) and wide.ndim and wide.shape[0] == 1:
        wide = wide[0]
    return wide if array.size > 1 else array


def turned(value: ModelTensor, axes: Sequence[int]) -> Any:
    """The operator's attributes for transposed data, and how its result is then transposed.

    Axis `axes[i]` of that data is the operator's axis i. None if there are no such attributes.
    """
    op, attrs = value.op.rpartition(".")[2], dict(value.attrs)
    axis = attrs.get("axis")
    if "qnn." in value.op and op not in ALONG_AN_AXIS:
        return None
    if op in JOINS + ALONG_AN_AXIS + REDUCTIONS and axis not in (None, []):
        several = isinstance(axis, list)
        axis = attrs["axis"] = permuted(axes, axis) if several else axes[axis]
        if op in REDUCTIONS and not attrs["keepdims"]:
            inverted = bool(attrs.get("exclude"))
            kept = [each for each in axes if (each in axis) == inverted]
            return attrs, list(map(sorted(kept).index, kept))
    elif op in ("pad", "mirror_pad") and "pad_width" in attrs:
        widths, back = attrs["pad_width"], inverse(axes)
        if len(widths) > len(axes):  # they are not in pairs
            back = [2 * each + side for each in back for side in (0, 1)]
        attrs["pad_width"] = permuted(widths, back)
    elif op == "strided_slice" and attrs.get("begin"):
        count = len(attrs["begin"])
        attrs["axes"] = permuted(axes, attrs["axes"] or range(count))
        attrs["strides"] = (attrs["strides"] + [1] * count)[:count]
    elif op not in ELEMENTWISE:
        return None
    return attrs, axes
