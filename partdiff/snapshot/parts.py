"""How the operators that a rewrite made of one source operator are known again, by their names.

A rewrite names them all `SOURCE/partdiff_N`. In an ONNX file, where no two nodes may share a name,
they are `SOURCE/partdiff_N_0`, `SOURCE/partdiff_N_1` and so on.
"""

from __future__ import annotations

import re
from typing import Dict, Hashable, Iterable, List

from partdiff.snapshot import ops
from partdiff.snapshot.graph import Node

PART_MARK = "/partdiff_"
_PART = re.compile(rf"(.*{PART_MARK}\d+)(?:_\d+)?", re.DOTALL)


def shared_name(names: Iterable[str]) -> str:
    """The name that an operator shares with the other parts. Empty if it is no part."""
    return next((found[1] for found in map(_PART.fullmatch, names) if found), "")


def source_name(name: str) -> str:
    """What the original file calls the operator that a part comes from. Any other name stays."""
    return name.rpartition(PART_MARK)[0] if _PART.fullmatch(name) else name


def source_layers(nodes: Iterable[Node]) -> List[List[Node]]:
    """The layers among these nodes, with the parts of a split layer in one list."""
    found: Dict[Hashable, List[Node]] = {}
    for layer in filter(ops.is_layer, nodes):
        found.setdefault(shared_name(layer.names) or layer.id, []).append(layer)
    return list(found.values())
