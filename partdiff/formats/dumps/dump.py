"""What the two readers share: their result, and functions whose bodies they cannot see."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from partdiff.snapshot import Graph

# PartitionGraph's names: tvmgen_default_dnnl_main_0, and before TVM 0.8, dnnl_0.
_EXTERNAL_NAME = re.compile(r"(?:tvmgen_[^_]+_)?(\w{1,100}?)(?:_main)?_\d+")


@dataclass
class Dump:
    graph: Graph
    caveats: list[str]
    text: str = ""
    partial: str = ""


def compiler_of(function: str) -> str:
    """The compiler that an external function is named after, if any."""
    named = _EXTERNAL_NAME.fullmatch(function)
    return named[1] if named else ""


def some(names: Iterable[str]) -> str:
    """The first few distinct names, for a caveat."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - 3} more" if len(distinct) > 3 else ""
    return ", ".join(name[:100] for name in distinct[:3]) + rest
