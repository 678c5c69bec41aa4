"""The windows of a 2-D pool."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, List

from partdiff.engines.relay.rewrites.limits.parts import Parts, padding_of
from partdiff.engines.relay.rewrites.values import RelayTensor

if TYPE_CHECKING:
    import numpy as np
    from tvm import relay
    from tvm.relay import Expr


def pool_padding(value: RelayTensor) -> List[List[int]]:
    """As `padding_of`, with what `ceil_mode` adds at the end."""
    padding, attrs = padding_of(value), value.attrs
    for at, axis in enumerate(map(attrs["layout"].index, "HW")):
        reach = (value.shape[axis] - 1) * attrs["strides"][at] + attrs["pool_size"][at]
        padding[at][1] = max(padding[at][1], reach - value.operands[0].shape[axis] - padding[at][0])
    return padding


def is_plain_pool(value: RelayTensor) -> bool:
    layout = value.attrs["layout"]
    in_order = layout in ("NCHW", "NHWC") and value.attrs["out_layout"] in ("", layout)
    return in_order and set(value.attrs["dilation"]) == {1}


def pool_counts(value: RelayTensor) -> Any:
    """What an average pool divides each sum by, as an array of its result's height and width."""
    attrs, counts = value.attrs, []
    for at, axis in enumerate(map(attrs["layout"].index, "HW")):
        (before, after), size = padding_of(value)[at], value.operands[0].shape[axis]
        starts = np.arange(value.shape[axis]) * attrs["strides"][at] - before
        first, last = (-before, size + after) if attrs["count_include_pad"] else (0, size)
        counts.append(np.minimum(starts + attrs["pool_size"][at], last) - np.maximum(starts, first))
    return np.maximum(np.outer(*counts), 1)


def rescaled(value: RelayTensor, averages: Expr, divisor: int, parts: Parts) -> Expr:
    """The pool's result, from sums that were all divided by `divisor`."""
    factors = divisor / pool_counts(value)
    if (factors == 1).all():
        return averages
    factors = factors[:1, :1] if (factors == factors[0, 0]).all() else factors
    factors = np.expand_dims(factors[None], value.attrs["layout"].index("C"))
    return parts.named(relay.multiply(averages, parts.constant(factors)))
