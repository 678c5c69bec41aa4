"""What a fused function's name tells: its operators in post-order, with `_` for `.`."""

from __future__ import annotations

import re
from typing import NamedTuple

from partdiff.formats.dumps.operators import KNOWN

_FUSED = re.compile(r"(?:^|_)(fused_.*)", re.DOTALL)
# TVM keeps 80 characters, and adds a hash of the whole name: decimal before 0.9, then hex.
_TRUNCATED = re.compile(r"(.{80})_([0-9a-f]{8,20})_(?:_?\d+)*")
_BY_SPELLING = {op.replace(".", "_"): op for op in KNOWN}
_MOST_WORDS = max(spelling.count("_") for spelling in _BY_SPELLING) + 1
_BUILT_IN = {"__nop": "reshape", "__copy": "device_copy"}


class Fused(NamedTuple):
    ops: list[str]
    rest: str = ""
    """The end of the name, where it is truncated or names an operator that is not TVM's."""


def parse_name(function: str) -> Fused | None:
    """None for a function that TVM did not compile itself."""
    if function in _BUILT_IN:
        return Fused([_BUILT_IN[function]])
    fused = _FUSED.search(function)
    if fused is None:
        return None
    truncated = _TRUNCATED.fullmatch(fused[1])
    words = (truncated[1] if truncated else fused[1]).split("_")[1:]
    while not truncated and len(words) > 1 and words[-1].isdigit():
        words.pop()  # the number that keeps names apart
    ops, at = [], 0
    while at < len(words) and not (truncated and _may_go_on(words[at:])):
        for length in range(min(_MOST_WORDS, len(words) - at), 0, -1):
            if op := _BY_SPELLING.get("_".join(words[at : at + length])):
                ops.append(op)
                at += length
                break
        else:
            break
    rest = "_".join(words[at:]) + (f"...{truncated[2]}" if truncated else "")
    return Fused(ops, rest if ops else rest or "?")


def _may_go_on(words: list[str]) -> bool:
    """Whether the cut may have fallen inside an operator's name, as in `nn_conv2d|_transpose`."""
    start = "_".join(words)
    return any(spelling.startswith(start) and spelling != start for spelling in _BY_SPELLING)
