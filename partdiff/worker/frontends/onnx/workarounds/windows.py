"""Convolutions, pools and regions of interest."""

from __future__ import annotations

import itertools
import math
from typing import Any, List

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.signs import may_be_negative
from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_KERNEL_AT = {"Conv": 1, "ConvTranspose": 1, "ConvInteger": 1, "QLinearConv": 3}
_WRITE_PADS = "write the padding out in pads"


class _Window:
    def __init__(self, site: NodeSite) -> None:
        self.kernel = site.attrs.get("kernel_shape") or site.shape(_KERNEL_AT.get(site.op, 0))[2:]
        self.axes = range(len(self.kernel))
        self.strides = site.attrs.get("strides") or [1 for _ in self.axes]
        self.dilations = site.attrs.get("dilations") or [1 for _ in self.axes]
        self.pads = site.attrs.get("pads") or [0] * (2 * len(self.axes))
        self.spans = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations)]
        self._site = site

    def same(self, spans: List[int]) -> List[int]:
        """The total padding that auto_pad asks for on each axis."""
        sizes = [self._site.size(2 + a) if self.strides[a] > 1 else 1 for a in self.axes]
        steps = zip(spans, sizes, self.strides)
        return [max(span - (size % stride or stride), 0) for span, size, stride in steps]

    def counts(self, *, ceil: bool, late: bool = False) -> List[int]:
        """Windows on each axis. A `late` one starts in the padding, and ONNX leaves it out."""
        counts = []
        for axis, (span, stride) in enumerate(zip(self.spans, self.strides)):
            extent = self._site.size(2 + axis) + self.pads[axis]
            room = extent + self.pads[len(self.axes) + axis] - span
            last = -(-room // stride) if ceil else room // stride
            counts.append(last if ceil and not late and last * stride >= extent else last + 1)
        return counts


def _halves(totals: List[int], upper: bool) -> List[int]:
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return less + more if upper else more + less


@workaround("MaxPool")
def indices(site: NodeSite) -> Results:
    if len(site.node.outputs) == 1 and not (site.relay and site.attrs.get("storage_order")):
        return None
    if len(site.node.outputs) == 1:
        site.misreads("takes storage_order for a channels-last layout", "leave it out")
    else:
        site.refuses("lacks the second result of MaxPool", "leave out the unused result")
    if 1 in site.needed:
        raise NoEquivalentError
    result = site.again(storage_order=None)[0]
    assert site.kept is not None
    site.kept.resize_outputs(1)
    return result


@workaround("Conv", "QLinearConv", "ConvInteger", "MaxPool", "AveragePool", "LpPool")
def same_padding(site: NodeSite) -> Results:
    mode = site.attrs.get("auto_pad", "")
    if not mode.startswith("SAME"):
        return None
    window = _Window(site)
    if site.relay and site.op != "AveragePool" and len(window.axes) > 1:
        site.refuses("fails in LLVM while it works out the padding for auto_pad", _WRITE_PADS)
    elif site.op in _KERNEL_AT:
        return None
    elif site.op == "MaxPool" and not site.relay:
        uneven = any(site.size(2 + axis) % window.strides[axis] for axis in window.axes)
        if mode == "SAME_UPPER" or not uneven:
            return None
        site.misreads("rounds the size down for SAME_LOWER", _WRITE_PADS)
    elif window.spans != window.kernel:
        site.misreads("pads as if the window were not dilated", _WRITE_PADS)
    else:
        return None
    return site.again(auto_pad=None, pads=_halves(window.same(window.spans), mode == "SAME_UPPER"))


@workaround("MaxPool", "AveragePool")
def late_window(site: NodeSite) -> Results:
    if not site.attrs.get("ceil_mode") or site.attrs.get("auto_pad", "").startswith("SAME"):
        return None
    window = _Window(site)
    counts = window.counts(ceil=True)
    if not site.relay or counts == window.counts(ceil=True, late=True):
        return None
    stock = "keeps a last window that starts in the padding"
    if counts == window.counts(ceil=False):
        site.misreads(stock, "turn ceil_mode off")
        return site.again(ceil_mode=None)
    site.misreads(f"{stock} of one axis", "take away what only that window reads")
    data, pads, half = site.input(0), list(window.pads), len(counts)
    for axis, kept in enumerate(window.counts(ceil=True, late=True)):
        if kept > counts[axis]:
            reach = (counts[axis] - 1) * window.strides[axis] + window.spans[axis] - pads[axis]
            pads[half + axis] = max(reach - site.size(2 + axis), 0)
            if reach < site.size(2 + axis):
                data = site.add("Slice", data, starts=[0], ends=[reach], axes=[2 + axis])
    return site.again(data, pads=pads)


@workaround("AveragePool")
def overhang(site: NodeSite) -> Results:
    window = _Window(site)
    counted = site.attrs.get("ceil_mode") and site.attrs.get("count_include_pad")
    if not counted or window.spans == window.kernel:
        return None
    if window.counts(ceil=True) != window.counts(ceil=False):
        site.remainder = "counts a dilated window that overhangs as onnxruntime does, unlike ONNX"
    return None


@workaround("LpPool", "GlobalLpPool")
def lp_pool(site: NodeSite) -> Results:
    add, data, power = site.add, site.input(0), site.attrs.get("p", 2)
    ceil, window = bool(site.attrs.get("ceil_mode")), _Window(site)
    if site.relay and "dilations" in site.attrs:
        site.refuses("does not know its dilations", "add up slices")
    elif ceil and window.counts(ceil=True, late=True) != window.counts(ceil=False):
        site.misreads("scales a window that overhangs as if it were whole", "add up slices")
    elif site.relay and power % 2 and may_be_negative(site, 0):
        site.misreads("keeps the sign of an odd power", "put Abs before it")
        return site.again(add("Abs", data))
    else:
        return None
    counts = window.counts(ceil=ceil)
    reaches = [(count - 1) * stride + 1 for count, stride in zip(counts, window.strides)]
    ends = [
        reaches[a] + window.spans[a] - 1 - window.pads[a] - site.size(2 + a) for a in window.axes
    ]
    pads = [0, 0, *window.pads[: len(ends)], 0, 0, *(max(end, 0) for end in ends)]
    data = add("Pad", add("Pow", add("Abs", data), power), pads=pads)
    total: Operand = None
    where: Any = {"axes": [2 + axis for axis in window.axes], "steps": window.strides}
    for offsets in itertools.product(*map(range, window.kernel)):
        starts = np.multiply(offsets, window.dilations)
        part = add("Slice", data, starts=starts, ends=starts + reaches, **where)
        total = add("Add", total, part) if total else part
    return add("Pow", total, 1 / power)


@workaround("ConvTranspose")
def transposed_size(site: NodeSite) -> Results:
    wanted, mode = site.attrs.get("output_shape"), site.attrs.get("auto_pad", "")
    if not (wanted or mode.startswith("SAME")):
        return None
    window = _Window(site)
    extra = site.attrs.get("output_padding") or [0 for _ in window.axes]
    same = [span + more - step for span, more, step in zip(window.spans, extra, window.strides)]
    totals = same
    if wanted:
        sizes = [site.size(2 + axis) * window.strides[axis] for axis in window.axes]
        totals = [
            total + size - goal for total, size, goal in zip(same, sizes, wanted[-len(same) :])
        ]
    elif not site.relay:
        return None
    pads = _halves([max(total, 0) for total in totals], mode == "SAME_UPPER")
    if site.relay and site.opset < 11 and (not wanted or "strides" not in site.attrs):
        site.refuses("fails while it works out the padding", _WRITE_PADS)
    elif site.relay:
        is_upper = mode == "SAME_LOWER" if site.opset < 11 else mode not in ("", "SAME_LOWER")
        beyond = [0 for _ in totals] + [min(total, 0) for total in totals]
        if _halves(totals, is_upper) == [pad + more for pad, more in zip(pads, beyond)]:
            return None
        site.misreads("puts an odd padding on the wrong side", _WRITE_PADS)
    else:
        stock = window.pads
        if mode.startswith("SAME"):
            stock = _halves([max(total, 0) for total in same], mode == "SAME_UPPER")
        if stock == pads and min(totals) >= 0:
            return None
        site.misreads("ignores its output_shape", _WRITE_PADS)
    extra = [more - min(total, 0) for more, total in zip(extra, totals)]
    return site.again(output_shape=None, auto_pad=None, pads=pads, output_padding=extra)


@workaround("GridSample", engine="relay")
def grid_sample(site: NodeSite) -> Results:
    if site.attrs.get("mode") != "linear":
        return None
    site.refuses("cannot compile the mode 'linear'", "leave the default out")
    return site.again(mode=None)


@workaround("AffineGrid", engine="relay")
def affine_grid(site: NodeSite) -> Results:
    """ONNX's own definition gives vectors to operators that take scalars."""
    site.lacks()
    sizes, corners = site.values(1)[2:], site.attrs.get("align_corners")
    if math.prod(sizes) > 1 << 26:
        raise NoEquivalentError("its grid is too large to store")
    lines = [np.linspace(-1, 1, n) * (1 if corners else (n - 1) / n) for n in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], axis=-1)
    points = points.reshape(-1, len(sizes) + 1).astype(site.dtype())
    moved = site.add("MatMul", points, site.add("Transpose", site.input(0), perm=[0, 2, 1]))
    return site.add("Reshape", moved, [-1, *sizes, len(sizes)])


@workaround("RoiAlign")
def roi_align(site: NodeSite) -> Results:
    if site.attrs.get("mode") == "max":
        site.remainder = "takes the largest interpolated sample, where ONNX takes the largest term"
    scale = site.attrs.get("spatial_scale", 1.0)
    mode = site.attrs.get("coordinate_transformation_mode", "half_pixel")
    if site.opset < 16 or mode != "half_pixel" or (scale == 1 and not site.relay):
        return None
    site.misreads("gets the half_pixel offset wrong", "shift the regions instead")
    boxes = site.value(1) * scale if site.is_constant(1) else None
    if boxes is None or (boxes[:, 2:] - boxes[:, :2] < 1).any():
        site.remainder = site.remainder or "widens each region to at least one pixel"
    data, rois, batches = site.node.inputs
    shifted = site.add("Sub", rois, 0.5 / scale)
    return site.again(data, shifted, batches, coordinate_transformation_mode="output_half_pixel")
