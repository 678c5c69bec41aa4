"""Gives an operator that has a layout another one, in either engine."""

from __future__ import annotations

from typing import Any, Sequence

from partdiff.catalog.replacement.axes import inverse, permuted
from partdiff.catalog.replacement.building import Made

LAYOUTS = ("NCW", "NWC", "NCHW", "NHWC", "NCDHW", "NDHWC")


def layout_of(value: Any) -> str:
    attrs = value.attrs if value.op else {}
    return str(attrs.get("data_layout") or attrs.get("layout") or "")


def relaid(value: Any, axes: Sequence[int]) -> Any:
    """For data whose axis `axes[i]` is the operator's axis i: its attributes,
    and how to transpose its kernel. None if there are no such attributes."""
    attrs, old = dict(value.attrs), layout_of(value)
    if len(old) != len(axes) or (attrs.get("out_layout") or old) != old:
        return None
    new = "".join(permuted(old, inverse(axes)))
    if new not in LAYOUTS or not all(o.constant for o in value.operands[1:]):
        return None
    for key in ("data_layout", "layout", "out_layout"):
        attrs.update({key: new} if attrs.get(key) else {})
    if "kernel_layout" not in attrs:
        return attrs, []
    space, channels = new.replace("N", "").replace("C", ""), old.index("C")
    if new[1] == "C":
        wanted = ("IO" if "transpose" in value.op else "OI") + space
    else:  # as Relay's importers of TensorFlow's formats have it
        depthwise = "channels" in attrs and 1 < attrs["groups"] == value.shape[channels]
        wanted = space + ("OI" if depthwise else "IO")
    kernel_axes = list(map(attrs["kernel_layout"].index, wanted))
    return {**attrs, "kernel_layout": wanted}, kernel_axes


def between_transposes(values: Any, data: str, transpose: str) -> Any:
    """What to put in place of each operator whose channels are not as `data`
    has them."""
    changes = {}
    for value in values:
        old = layout_of(value)
        if old not in LAYOUTS or (old[1] == "C") == (data[1] == "C"):
            continue
        new = old.replace("C", "")
        new = f"NC{new[1:]}" if data[1] == "C" else f"{new}C"
        axes = list(map(new.index, old))
        moved = None not in value.operands and relaid(value, axes)
        if not moved or (moved[1] and value.operands[1].array is None):
            continue
        first, *rest = value.operands
        if moved[1]:
            rest[0] = rest[0].array.transpose(moved[1])
        first = Made(transpose, [first], {"axes": inverse(axes)}, value)
        call = Made(value.op, [first, *rest], moved[0], value)
        changes[value] = Made(transpose, [call], {"axes": axes}, value)
    return changes
