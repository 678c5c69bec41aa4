"""Writes a pool with a refused window or stride as a chain of pools."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any, List, Optional

from partdiff.engines.relay.rewrites.limits.parts import Parts, replaced
from partdiff.engines.relay.rewrites.limits.windows import is_plain_pool, pool_padding, rescaled
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.refusals import POOLS, allowed_attribute, any_of, kind_of, worded
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.rewrites.sizes import SIZES, Sizes

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def chain_pools(mod: tvm.IRModule, kind: str, windows: str, strides: str) -> tvm.IRModule:
    allowed, steps = Sizes(windows), Sizes(strides)

    @functools.lru_cache(maxsize=None)
    def stages(count: int, window: int, stride: int, before: int, after: int) -> Any:
        # On one axis: `count` pools, each (window, stride, before, after). None if there are none.
        # A stride of 0 stands for any, where the result has one element.
        if count == 0:
            return () if window == 1 and stride <= 1 and not before + after else None
        for size in allowed.up_to(window):
            is_last = size == window
            for step in steps.up_to(max(stride, 1) if is_last else size):
                if stride % step or (window - size) % step:
                    continue
                if kind == "avg" and not is_last and step != size:
                    continue  # averages of averages are exact only if the windows do not overlap
                # Only between max pools that skip nothing can the padding be shared out.
                share = (size - 1) / (window - 1) if window > 1 and step == 1 else 1
                own = [math.ceil(each * share - 1e-9) if share else 0 for each in (before, after)]
                if max(own) >= size:
                    continue
                left = (window - size) // step + 1, stride // step, before - own[0], after - own[1]
                rest = stages(count - 1, *left)
                if rest is not None:
                    return ((size, step, *own), *rest)
        return None

    def chained(value: RelayTensor, data: Expr, parts: Parts) -> Optional[Expr]:
        attrs = value.attrs
        fits = allowed.has_all(attrs["pool_size"]) and steps.has_all(attrs["strides"])
        if fits or not is_plain_pool(value):
            return None
        choices = []
        for at, axis in enumerate(map(attrs["layout"].index, "HW")):
            window, (before, after) = attrs["pool_size"][at], pool_padding(value)[at]
            if value.shape[axis] > 1:
                choices.append([(window, attrs["strides"][at], before, after)])
                continue
            # A single window that reaches the end may as well be longer, if that length factors.
            spare = value.operands[0].shape[axis] + before + after - window
            extras = range(8 if kind == "avg" and not spare else 1)
            stride = attrs["strides"][at] if spare else 0
            choices.append([(window + extra, stride, before, after + extra) for extra in extras])
        # A longer window costs a multiplication afterwards, so the exact ones come first.
        exact = [each[:1] for each in choices]
        for options, count in itertools.product([exact, choices], range(1, 17)):
            found = [[(o[0], stages(count, *o)) for o in each] for each in options]
            found = [[pair for pair in each if pair[1]] for each in found]
            if all(found):
                (height, down), (width, across) = found[0][0], found[1][0]
                break
        else:
            return None
        for stage in zip(down, across):
            size, step, starts, ends = zip(*stage)
            settings = {"padding": [*starts, *ends], "layout": attrs["layout"]}
            if kind == "max":
                data = parts.named(relay.nn.max_pool2d(data, size, step, **settings))
            else:
                settings["count_include_pad"] = any([*starts, *ends])
                data = parts.named(relay.nn.avg_pool2d(data, size, step, **settings))
        return data if kind == "max" else rescaled(value, data, height * width, parts)

    return replaced(mod, [f"nn.{kind}_pool2d"], chained)


def _arguments(obstacle: Obstacle) -> List[str]:
    kind = kind_of(obstacle.node)
    if kind not in POOLS:
        return []
    windows, strides = (allowed_attribute(obstacle, name) for name in ("pool_size", "strides"))
    return [*(f"{kind},{each},1.." for each in windows), *(f"{kind},1..,{s}" for s in strides)]


def _describe(argument: str) -> str:
    _, windows, strides = argument.split(",")
    limits = ["windows of {1}"] * (windows != "1..") + ["strides of {2}"] * (strides != "1..")
    return worded(f"write {{0}} as chains of pools with {' and '.join(limits)}", argument)


REWRITE = Rewrite(
    chain_pools,
    "write pools as chains of pools with the given windows and strides",
    within_limits=_arguments,
    argument=f"{any_of(POOLS)},{SIZES},{SIZES}",
    example="max,1..3,1+2",
    describe=_describe,
)
