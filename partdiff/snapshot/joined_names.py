"""One short name for a node whose name the TFLite converter has joined from many."""

from __future__ import annotations

import re
from collections import Counter
from typing import Dict, Iterable, List, Mapping

from partdiff.snapshot import ops
from partdiff.snapshot.graph import Graph

_DEPTHWISE = re.compile(r"depthwise[^/]*$", re.IGNORECASE)
_LAYER = re.compile(r"(conv|depthwise|matmul|tensordot|einsum)[^/]*$", re.IGNORECASE)


def short_names(graph: Graph) -> Dict[str, str]:
    """For each joined name in a graph, the one part that is its node's own."""
    named = [node for node in graph.nodes if node.names]
    layers = {node.names[0]: node.source_op for node in named if ops.is_layer(node)}
    return shortened((node.names[0] for node in named), layers)


def shortened(names: Iterable[str], layers: Mapping[str, str]) -> Dict[str, str]:
    """`layers` has the names of the layers, each with the file's operator if that is known.

    The converter joins with `;` the names of all that it fused, the last operator's first. It also
    adds those of other layers that happen to share a constant, so a layer's name must be chosen.
    A name stays whole if its part would be another node's too.
    """
    every = dict.fromkeys(names)
    short = {name: name.partition(";")[0] for name in every if _is_joined(name)}
    candidates = {name: _layers_in(name, layers[name]) for name in short if name in layers}
    short.update(_assigned(candidates))
    uses = Counter(short.get(name, name) for name in every)
    return {name: part for name, part in short.items() if uses[part] == 1}


def _is_joined(name: str) -> bool:
    parts = name.split(";")
    return len(parts) > 1 and all(parts) and any("/" in part for part in parts)


def _layers_in(name: str, operator: str) -> List[str]:
    """The parts of its name that could be the layer itself, each once."""
    parts = [part for part in name.split(";") if _LAYER.search(part)]
    if operator.endswith("CONV_2D"):
        is_depthwise = operator.startswith("DEPTHWISE")
        parts = [part for part in parts if bool(_DEPTHWISE.search(part)) == is_depthwise] or parts
    # A part comes again under the name of each function that calls it.
    again = [part for part in parts if any(f"/{other}" in part for other in parts)]
    return [part for part in dict.fromkeys(parts) if part not in again]


def _assigned(candidates: Dict[str, List[str]]) -> Dict[str, str]:
    """Give each part to one layer at most, starting with the parts that the fewest layers list.

    At a tie, a part goes to the layer whose name starts most like it, and a later part goes first.
    """
    uses = Counter(part for parts in candidates.values() for part in parts)
    offers = sorted(
        (uses[part], -_shared_start(name, part), -at, name, part)
        for name, parts in candidates.items()
        for at, part in enumerate(parts)
    )
    owned: Dict[str, str] = {}
    taken = set()
    for *_, name, part in offers:
        if name not in owned and part not in taken:
            owned[name] = part
            taken.add(part)
    return owned


def _shared_start(first: str, second: str) -> int:
    """How many characters they begin with alike."""
    unlike = (at for at, pair in enumerate(zip(first, second)) if pair[0] != pair[1])
    return next(unlike, min(len(first), len(second)))
