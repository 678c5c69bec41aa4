"""Moves a split layer's bias and activation next to its parts, where backends expect to fuse them.

It is no step of its own. It runs after those that split a layer.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Dict, List, Optional

from partdiff.engines.relay.rewrites.limits.channelwise import is_channelwise, remade
from partdiff.engines.relay.rewrites.limits.parts import Parts, Rebuild, name_of
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Rewrite
from partdiff.snapshot.parts import PART_MARK

if TYPE_CHECKING:
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def finish_parts(mod: tvm.IRModule) -> tvm.IRModule:
    rebuild = Rebuild(mod)
    readers = Counter(operand for value in rebuild.values for operand in value.operands)
    joins: Dict[RelayTensor, RelayTensor] = {}  # each tensor so far, with its concatenation
    shares: Dict[RelayTensor, List[Expr]] = {}

    def channel_axis(join: RelayTensor) -> Optional[int]:
        # Of the layer that is the last of these parts, or None if it ends in no layer.
        last = join.operands[-1] if join.operands and PART_MARK in name_of(join) else None
        if last is None or last.op not in ("nn.conv2d", "nn.conv2d_transpose", "nn.dense"):
            return None
        return last.attrs["data_layout"].index("C") if "conv" in last.op else last.ndim - 1

    def on_each_share(value: RelayTensor, data: RelayTensor, axis: int) -> Expr:
        join = joins[value] = joins[data]
        edges = np.cumsum([0, *(each.shape[axis] for each in join.operands)])

        def on_share(share: Expr, first: int, end: int) -> Expr:
            return remade(value, lambda _: share, lambda v: v[first:end], value.ndim, axis)

        shares[value] = list(map(on_share, shares[data], edges, edges[1:]))
        return Parts(join.call.span, value.dtype).joined(shares[value], axis)

    def moved(value: RelayTensor) -> Optional[Expr]:
        if value.op == "concatenate" and channel_axis(value) == value.attrs["axis"]:
            joins[value], shares[value] = value, list(map(rebuild.now, value.operands))
        data, *others = [each for each in value.operands if not each or not each.constant] or [None]
        if data is None or others or readers[data] > 1 or data.shape != value.shape:
            return None
        axis = channel_axis(joins.get(data, data))
        if axis is None or "layout" in value.attrs or not is_channelwise(value, axis):
            return None
        if data in joins:
            return on_each_share(value, data, axis)
        if data.op == "add" and value.op in ("nn.bias_add", "add"):  # a sum needs its bias once
            first, last = map(rebuild.now, data.operands)
            biased = remade(value, lambda _: last, lambda same: same, value.ndim, axis)
            return Parts(data.call.span, value.dtype).named(relay.add(first, biased))
        return None

    return rebuild.finish(moved)


FINISH = Rewrite(finish_parts, "give each part of a split layer its bias and activation")
