"""The time and memory of alignment, explanation and JSON, on made-up snapshots of any size.

The pair is unkind: all layers have one shape, no names agree, and the right side is cut into a
region for each block, so that there is something to explain throughout.
"""

from __future__ import annotations

import copy
import gc
import random
import statistics
import time
import tracemalloc
from typing import Any

import partdiff
from partdiff.analysis.provenance import link
from partdiff.snapshot import (
    INPUT,
    Graph,
    ModelInfo,
    Node,
    Operand,
    Region,
    RuleVerdict,
    Settings,
    Snapshot,
    Tensor,
)

_DATA = Tensor((1, 16, 8, 8), "float32")
_KERNEL = Operand(Tensor((16, 16, 3, 3), "float32"))
_BIAS = Operand(Tensor((16,), "float32"))
_CONVOLUTION = {"data_layout": "NCHW", "kernel_layout": "OIHW", "groups": 1}


def snapshot(name: str, size: int, *, whole: bool) -> Snapshot:
    """Residual blocks. Unless the side is `whole`, its biases are `add`, which has no rule."""
    graph, weights = Graph(), random.Random(0)

    def add(op: str, *inputs: Operand, **fields: Any) -> Operand:
        number = len(graph.nodes)
        node = Node(number, op, list(inputs), [_DATA], names=[f"{name}{number}"], **fields)
        graph.nodes.append(node)
        return Operand(_DATA, number)

    value = add(INPUT)
    while len(graph.nodes) < size:
        fingerprint = [round(weights.random(), 4) for _ in range(24)]
        layer = add("nn.conv2d", value, _KERNEL, attrs=_CONVOLUTION, fingerprint=fingerprint)
        biased = add("nn.bias_add" if whole else "add", layer, _BIAS)
        value = add("maximum", add("nn.relu", biased), value)
    graph.outputs = [value]
    placed = copy.deepcopy(graph)
    placed.regions.append(Region("region_0"))
    for node in placed.nodes[1:]:
        if node.op == "add":
            node.attempts = [RuleVerdict("no-rule", "observed", reason="no rule covers add")]
            placed.regions.append(Region(f"region_{len(placed.regions)}"))
        else:
            node.region = len(placed.regions) - 1
    return Snapshot(
        ModelInfo(name, "onnx"), Settings("made-up"), imported=graph, partitioned=placed
    )


def seconds(small: int, large: int, rounds: int = 5) -> tuple[float, float]:
    """The median CPU time of one analysis at each size.

    A shared machine's speed drifts, so the sizes take turns, and for equally long.
    """
    turns = [
        (statistics.mean(_timed(small) for _ in range(large // small)), _timed(large))
        for _ in range(rounds)
    ]
    return statistics.median(t[0] for t in turns), statistics.median(t[1] for t in turns)


def megabytes(size: int) -> float:
    """The peak of what one analysis allocates."""
    pair = _sides(size)
    tracemalloc.start()
    _analyse(*pair)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (1 << 20)


def _timed(size: int) -> float:
    pair = _sides(size)
    gc.collect()
    began = time.process_time()
    _analyse(*pair)
    return time.process_time() - began


def _sides(size: int) -> tuple[Snapshot, Snapshot]:
    return snapshot("left", size, whole=True), snapshot("right", size, whole=False)


def _analyse(left: Snapshot, right: Snapshot) -> None:
    report = partdiff.diff(link(left, None), link(right, None))
    assert report.root_causes
    partdiff.render(report, "json")
