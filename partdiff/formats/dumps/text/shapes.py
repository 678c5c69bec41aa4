"""Recovers missing types where an operator's definition leaves no choice."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from partdiff.formats.dumps.operators import BROADCASTING, SAME_TYPE
from partdiff.formats.dumps.size_caps import is_possible
from partdiff.formats.dumps.text import windows
from partdiff.formats.dumps.text.dataflow import DumpSite
from partdiff.formats.dumps.text.syntax import UNKNOWN
from partdiff.snapshot import Tensor

Shape = Sequence[Any]
Rule = Callable[[list[Shape], dict[str, Any]], Shape]

# A rule that meets a symbolic dimension, or attributes that make no sense, has no answer.
_NO_ANSWER = (TypeError, ValueError, LookupError, ArithmeticError)
_DTYPE = re.compile(r"[a-z]{1,10}\d{0,3}")


def infer(site: DumpSite) -> None:
    if not site.operands or site.operands[0].type == UNKNOWN:
        return
    data = site.operands[0].type
    for operand, shape in zip(site.operands[1:], _parameters(site, data.shape), strict=False):
        if operand.type == UNKNOWN and is_possible(shape):
            operand.site.types[operand.position] = Tensor(tuple(shape), data.dtype)
    if UNKNOWN in site.types:
        with contextlib.suppress(*_NO_ANSWER):
            found = _results(site, data)
            if len(found) >= len(site.types) and all(is_possible(t.shape) for t in found):
                pairs = itertools.zip_longest(site.types, found, fillvalue=UNKNOWN)
                site.types = [new if old == UNKNOWN else old for old, new in pairs]


def _parameters(site: DumpSite, data: Shape) -> list[Shape]:
    """The shapes of the weights, which follow from the data and the attributes."""
    with contextlib.suppress(*_NO_ANSWER):
        if site.op in ("nn.bias_add", "nn.batch_norm", "nn.layer_norm", "nn.instance_norm"):
            return [[data[site.attrs["axis"]]]] * 4
        if site.op == "nn.dense" and site.attrs["units"]:
            return [[site.attrs["units"], data[-1]]]
        if site.op in windows.CONVOLUTIONS:
            return [windows.kernel(data, site.attrs)]
    return []


def _results(site: DumpSite, data: Tensor) -> list[Tensor]:
    attrs = site.attrs
    if site.op in SAME_TYPE:
        return [data]
    if site.op == "nn.dropout":
        return [data, data]
    if site.op == "nn.batch_norm":
        return [data, *[Tensor((data.shape[attrs["axis"]],), data.dtype)] * 2]
    dtype = attrs["dtype"] if site.op == "cast" else attrs.get("out_dtype") or data.dtype
    if not _DTYPE.fullmatch(dtype) or any(operand.type == UNKNOWN for operand in site.operands):
        return []
    shapes: list[Shape] = [operand.type.shape for operand in site.operands]
    return [Tensor(tuple(_RULES[site.op](shapes, attrs)), dtype)]


def _broadcast(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        (size,) = set(sizes) - {1, None} or {None if None in sizes else 1}
        result.append(size)
    return result[::-1]


def _reshape(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    wanted = attrs["newshape"]
    if attrs["allowzero"] or not is_possible([0 if size == -1 else size for size in wanted]):
        raise ValueError
    sizes = [size or shapes[0][axis] for axis, size in enumerate(wanted)]
    if -1 in sizes:
        sizes[sizes.index(-1)] = math.prod(shapes[0]) // -math.prod(sizes)
    return sizes


def _transpose(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    return shapes[0][::-1] if attrs["axes"] is None else [shapes[0][a] for a in attrs["axes"]]


def _relayout(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    sizes = dict(zip(attrs["src_layout"], shapes[0], strict=True))
    return [sizes[axis] for axis in attrs["dst_layout"]]


def _reduce(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    every = range(len(shapes[0]))
    axes = set(every) if attrs["axis"] is None else {every[axis] for axis in attrs["axis"]}
    if attrs["exclude"] and attrs["axis"] is not None:
        axes = set(every) - axes
    if not axes:
        raise ValueError
    return [1 if a in axes else shapes[0][a] for a in every if attrs["keepdims"] or a not in axes]


def _squeeze(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    if attrs["axis"] is None:
        return [size for size in shapes[0] if int(size) != 1]
    return _reduce(shapes, {"axis": attrs["axis"], "exclude": False, "keepdims": False})


def _expand(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    at = range(len(shapes[0]) + 1)[attrs["axis"]]
    return [*shapes[0][:at], *[1] * min(attrs["num_newaxis"], 99), *shapes[0][at:]]


def _concatenate(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    result = list(shapes[0])
    result[attrs["axis"]] = sum(shape[attrs["axis"]] for shape in shapes)
    return result


def _pad(shapes: list[Shape], attrs: dict[str, Any]) -> Shape:
    return [size + sum(pads) for size, pads in zip(shapes[0], attrs["pad_width"], strict=True)]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(BROADCASTING, _broadcast),
    **dict.fromkeys(("sum", "mean", "max", "min", "prod"), _reduce),
    **windows.RULES,
    "cast": lambda shapes, attrs: shapes[0],
    "nn.dense": lambda shapes, attrs: [*shapes[0][:-1], shapes[1][0]],
    "nn.batch_flatten": lambda shapes, attrs: [shapes[0][0], math.prod(shapes[0][1:])],
    "nn.pad": _pad,
    "reshape": _reshape,
    "transpose": _transpose,
    "layout_transform": _relayout,
    "squeeze": _squeeze,
    "expand_dims": _expand,
    "concatenate": _concatenate,
}
