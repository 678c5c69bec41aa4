"""Tells the user how far a long import has come, and how to cut off the part that makes it long.

TVM's importers slow down sharply once a tensor's size depends on the data, as after NonZero.
"""

from __future__ import annotations

import shlex
from typing import Dict, List, Optional, Set, Tuple

import onnx

from partdiff.protocol.events import Advice, Progress
from partdiff.worker.frontends.dataflow import is_layer
from partdiff.worker.frontends.onnx.onnx_graphs import reads
from partdiff.worker.process.journal import Journal

_SIZED_BY: Dict[str, Tuple[int, ...]] = {
    **dict.fromkeys(("NonZero", "Unique", "NonMaxSuppression", "ConstantOfShape"), (0,)),
    **dict.fromkeys(("Compress", "Expand", "OneHot", "Pad", "Reshape", "Tile", "TopK"), (1,)),
    "Range": (0, 1, 2),
    "Resize": (2, 3),
    "Slice": (1, 2),
}
"""For each operator, the operands whose values decide the size of its result."""
_MANY_NODES = 200
_NODES_BETWEEN_REPORTS = 25


class ImportProgress:
    def __init__(self, model: onnx.ModelProto, journal: Journal) -> None:
        self._journal = journal
        self._nodes, self._done = len(model.graph.node), 0

    def advance(self) -> None:
        """Called for each node. Those inside a branch or a loop make the count run ahead."""
        self._done = min(self._done + 1, self._nodes)
        if self._done % _NODES_BETWEEN_REPORTS == 0:
            self._journal.send(Progress(f"node {self._done} of {self._nodes}"))


def advise_a_cut(graph: onnx.GraphProto, journal: Journal) -> None:
    """If many nodes work on tensors whose sizes depend on the data."""
    first, unsized = _sized_by_data(graph)
    following = sum(not unsized.isdisjoint(reads(node)) for node in graph.node)
    if first is None or following < _MANY_NODES:
        return
    options = [f"--output-node {shlex.quote(name)}" for name in _last_layers(graph, unsized)]
    if options:
        journal.send(
            Advice(
                f"From {first.op_type} '{first.name}' on, sizes depend on the data, and TVM may "
                f"take many minutes to import the {following} nodes that follow. "
                f"End the graph before them with {' '.join(options)}"
            )
        )


def _sized_by_data(graph: onnx.GraphProto) -> Tuple[Optional[onnx.NodeProto], Set[str]]:
    """The first node that gives such a size, and all the tensors that may have one."""
    from_data: Set[str] = {value.name for value in graph.input}
    unsized: Set[str] = set()
    first = None
    for node in graph.node:
        sizes = [node.input[at] for at in _SIZED_BY.get(node.op_type, ()) if at < len(node.input)]
        if from_data.intersection(sizes) or unsized.intersection(reads(node)):
            unsized.update(filter(None, node.output))
            first = first or node
        elif node.op_type not in ("Shape", "Size") and from_data.intersection(reads(node)):
            from_data.update(filter(None, node.output))
    return first, unsized


def _last_layers(graph: onnx.GraphProto, unsized: Set[str]) -> List[str]:
    """The results of the layers that have fixed sizes, and feed no other such layer."""
    needed: Set[str] = set()
    last = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(reads(node))
        elif is_layer(node.op_type) and unsized.isdisjoint(node.output):
            needed.update(reads(node))
            last.append(node.output[0])
    return last[::-1]
