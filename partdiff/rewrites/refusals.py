"""Reads from a refusal which size of an operator is past a limit, and which sizes would pass."""

from __future__ import annotations

import math
from typing import Any, Dict, List, Optional, Sequence

from partdiff.rewrites.rewrite import Obstacle
from partdiff.rewrites.sizes import Sizes
from partdiff.snapshot import Aspect, Node, ops
from partdiff.snapshot.limit import Limit, either, show

CONVOLUTIONS = ("conv", "depthwise", "grouped")
LAYERS = (*CONVOLUTIONS, "deconv", "dense")
POOLS = ("max", "avg")
NOUNS = {
    "conv": "convolutions",
    "depthwise": "depthwise convolutions",
    "grouped": "grouped convolutions",
    "deconv": "transposed convolutions",
    "dense": "dense layers",
    "max": "max pools",
    "avg": "average pools",
}
"""The kinds of operator that a step can be limited to, since each may have its own limits."""
_KINDS = {
    "nn.conv2d_transpose": "deconv",
    "nn.dense": "dense",
    "nn.max_pool2d": "max",
    "nn.avg_pool2d": "avg",
}


def any_of(words: Sequence[str]) -> str:
    """A regular expression for one part of an argument."""
    return f"({'|'.join(words)})"


def kind_of(node: Node) -> str:
    """One of `NOUNS`, or else empty."""
    if node.op != "nn.conv2d":
        return _KINDS.get(node.op, "")
    if node.attrs["groups"] == 1:
        return "conv"
    return "depthwise" if node.attrs["groups"] == _channels(node, "input") else "grouped"


def allowed_attribute(obstacle: Obstacle, name: str) -> List[str]:
    """If this attribute was refused, the sizes to aim for in its place, as `Sizes` reads them.

    A check may test something that is derived from it, such as a kernel's area. Then its limit is
    not one on the attribute, and several smaller values are worth a try.
    """
    verdict, value = obstacle.verdict, _attribute(obstacle.node, name)
    if verdict is None or not obstacle.refused() or not value:
        return []
    # Some checks read the size of a kernel off the shape of the weights.
    by_shape = name == "kernel_size" and verdict.aspect is Aspect.SHAPE
    is_tested = verdict.observed in (show(value), *map(show, value))
    if name not in verdict.subject and not (by_shape and is_tested):
        return []
    if is_tested and verdict.limit and (sizes := _as_sizes(verdict.limit)):
        # A list of pairs, such as [[1, 1], [2, 2]], may still refuse sizes that it has singly.
        return list(dict.fromkeys([sizes, "1"]))
    smaller = [most for most in (16, 8, 7, 5, 4, 3, 2) if most < max(value)]
    return [*(f"1..{most}" for most in smaller[:3]), "1"]


def channel_sizes(obstacle: Obstacle, side: str) -> str:
    """If a layer's number of "input" or "output" channels was refused, those that would pass."""
    verdict = obstacle.verdict
    if verdict is None or verdict.limit is None or kind_of(obstacle.node) not in LAYERS:
        return ""
    about_size = verdict.aspect is Aspect.SHAPE or "chan" in verdict.subject
    is_tested = verdict.observed == str(_channels(obstacle.node, side))
    # The two counts are often equal, and then only the check's words tell which one it tested.
    other = "output" if side == "input" else "input"
    is_other = verdict.reason.startswith((other, f"the {other}"))
    return _as_sizes(verdict.limit) if about_size and is_tested and not is_other else ""


def most_channels(obstacle: Obstacle, side: str) -> List[int]:
    """The largest of `channel_sizes`, if the layer has more than that."""
    allowed, count = Sizes(channel_sizes(obstacle, side)), _channels(obstacle.node, side) or 0
    return allowed.up_to(count)[:1] if allowed.ranges and not allowed.rounded_up(count) else []


def in_words(sizes: str) -> str:
    """Such as "at most 5" for `1..5`."""
    parts = []
    for part in sizes.split("+"):
        span, _, step = part.partition("/")
        first, dots, last = span.partition("..")
        if step:
            parts.append(f"a multiple of {step}" + (f" up to {last}" if last else ""))
        elif not dots:
            parts.append(first)
        elif not last:
            parts.append(f"at least {first}")
        else:
            parts.append(f"at most {last}" if first == "1" else f"{first} to {last}")
    return either(parts)


def worded(template: str, argument: str) -> str:
    """A step's summary. Each kind of operator, and each set of sizes, is put into words."""
    parts = argument.split(",")
    words = [in_words(each) if each[:1].isdigit() else NOUNS.get(each, each) for each in parts]
    return template.format(*words)


def _as_sizes(limit: Limit) -> str:
    if limit.one_of:
        lists = [each if isinstance(each, list) else [each] for each in limit.one_of]
        numbers = {n for each in lists for n in each if type(n) is int and n > 0}
        bounds = Limit(limit.least, limit.most, (), limit.multiple_of)
        return "+".join(map(str, sorted(filter(bounds.admits, numbers))))
    step = limit.multiple_of or 1
    first = math.ceil(max(limit.least or 1, 1) / step) * step
    if limit.most is not None and limit.most < first:
        return ""
    last = "" if limit.most is None else min(math.floor(limit.most), 10**9 - 1)
    return f"{first}..{last}" + (f"/{step}" if step > 1 else "")


def _channels(node: Node, side: str) -> Optional[int]:
    shape = node.inputs[0].type.shape if side == "input" else node.type.shape
    return shape[ops.channel_axis(node, len(shape))] if shape else None


def _attribute(node: Node, name: str) -> List[int]:
    value = node.attrs.get(name)
    if name == "kernel_size" and len(node.inputs) > 1:  # Relay lets it be unset
        layout = node.attrs.get("kernel_layout", "")
        sizes: Dict[str, Optional[int]] = dict(zip(layout, node.inputs[1].type.shape))
        value = [sizes.get("H"), sizes.get("W")]
    values: List[Any] = value if isinstance(value, list) else [value]
    return values if all(type(each) is int for each in values) else []
