"""Gives an operator that has a layout another one, in either engine."""

from __future__ import annotations

from typing import Any, Sequence

from partdiff.rewrites.replacement.axes import inverse, permuted
from partdiff.rewrites.replacement.tensors import ModelTensor, NewCall

LAYOUTS = ("NCW", "NWC", "NCHW", "NHWC", "NCDHW", "NDHWC")


def layout_of(value: ModelTensor) -> str:
    attrs = value.attrs if value.op else {}
    return str(attrs.get("data_layout") or attrs.get("layout") or "")


def relaid(value: ModelTensor, axes: Sequence[int]) -> Any:
    """The operator's attributes for transposed data, and how to transpose its kernel.

    Axis `axes[i]` of that data is the operator's axis i. None if there are no such attributes.
    """
    attrs, old = dict(value.attrs), layout_of(value)
    if len(old) != len(axes) or (attrs.get("out_layout") or old) != old:
        return None
    new = "".join(permuted(old, inverse(axes)))
    if new not in LAYOUTS or not all(o.constant for o in value.operands[1:]):
        return None
    for key in ("data_layout", "layout", "out_layout"):
        if attrs.get(key):
            attrs[key] = new
    if "kernel_layout" not in attrs:
        return attrs, []
    space, channels = new.replace("N", "").replace("C", ""), old.index("C")
    if new[1] == "C":
        wanted = ("IO" if "transpose" in value.op else "OI") + space
    else:  # as the importers of TensorFlow's formats have it
        depthwise = "channels" in attrs and 1 < attrs["groups"] == value.shape[channels]
        wanted = space + ("OI" if depthwise else "IO")
    kernel_axes = list(map(attrs["kernel_layout"].index, wanted))
    return {**attrs, "kernel_layout": wanted}, kernel_axes


def between_transposes(values: Sequence[ModelTensor], data: str, transpose: str) -> Any:
    """What to put in place of each operator whose channels are not as `data` has them."""
    changes = {}
    for value in values:
        old = layout_of(value)
        if old not in LAYOUTS or (old[1] == "C") == (data[1] == "C"):
            continue
        new = old.replace("C", "")
        new = f"NC{new[1:]}" if data[1] == "C" else f"{new}C"
        axes = list(map(new.index, old))
        moved = None not in value.operands and relaid(value, axes)
        if not moved:
            continue
        attrs, kernel_axes = moved
        first, *rest = value.operands
        if kernel_axes and rest[0].array is None:
            continue
        if kernel_axes:
            rest[0] = rest[0].array.transpose(kernel_axes)
        first = NewCall(transpose, [first], {"axes": inverse(axes)}, value)
        call = NewCall(value.op, [first, *rest], attrs, value)
        changes[value] = NewCall(transpose, [call], {"axes": axes}, value)
    return changes
