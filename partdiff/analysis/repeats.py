"""Finds the blocks that a network repeats, so that a search can run on one of each.

A *waist* of a node is the first later node that all its results pass through, such as the sum
that ends a residual branch. From waist to waist, a network is a chain of stretches. A repeated
block is a run of stretches that recurs directly, with the same operators and shapes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from partdiff.snapshot import Graph, Node, ops

Skips = list[tuple[int, int]]
"""Pairs of nodes. Whatever reads the first is to read the second, an earlier one, instead."""

# A shorter model costs runs of its own, so it must leave out this much.
_LEAST_OPERATORS, _LEAST_SHARE = 40, 0.4


class _Stretch(NamedTuple):
    """The operators after one waist, up to and including the next."""

    end: int
    looks: Hashable
    has_layer: bool


def skips(graph: Graph) -> Skips:
    """How to leave out the repeats. Empty if that saves little."""
    if any(node.op == "control_flow" for node in graph.nodes):
        return []
    chains, inner = _chains(graph), {graph.nodes[node].op for node in between_layers(graph)}
    # With one repeat, what stood between two layers may now come last, where it cuts no region.
    for kept in (1, 2):
        found = [skip for chain in chains for skip in _skips_in(chain, kept)]
        if {graph.nodes[node].op for node in between_layers(graph, found)} == inner:
            saved = len(graph.nodes) - len(_remaining(graph, found))
            return found if saved >= max(_LEAST_OPERATORS, _LEAST_SHARE * len(graph.nodes)) else []
    return []


def _chains(graph: Graph) -> list[list[_Stretch]]:
    readers = graph.consumers()
    waists = _waists(graph, readers)
    chains, passed = [], set()
    for start in range(len(graph.nodes)):
        chain, at = [], start
        while at not in passed and waists[at] < len(graph.nodes):
            passed.add(at)
            inside = [graph.nodes[each] for each in _between(at, waists[at], readers)]
            looks = graph.nodes[waists[at]].type, frozenset(Counter(map(_looks, inside)).items())
            chain.append(_Stretch(waists[at], looks, any(map(ops.is_layer, inside))))
            at = waists[at]
        chains.append([each for each in chain if len(graph.nodes[each.end].outputs) == 1])
    return chains


def _waists(graph: Graph, readers: Sequence[list[int]]) -> list[int]:
    """Each node's immediate post-dominator, or the number of nodes if it has none."""
    end = len(graph.nodes)
    outputs = {output.node for output in graph.outputs}
    waists = [end] * end
    for node in reversed(range(end)):
        if node in outputs or not readers[node]:
            continue
        meeting, *others = readers[node]
        for other in others:
            while meeting != other:  # the earlier of the two moves on
                meeting, other = max(meeting, other), waists[min(meeting, other)]
        waists[node] = meeting
    return waists


def _between(start: int, end: int, readers: Sequence[list[int]]) -> set[int]:
    reached, pending = {end}, [start]
    while pending:
        for reader in readers[pending.pop()]:
            if reader not in reached:
                reached.add(reader)
                pending.append(reader)
    return reached


def _looks(node: Node) -> Hashable:
    """All but the values of its weights."""
    operands = tuple((each.type, each.node is None) for each in node.inputs)
    return node.op, repr(node.attrs), operands, tuple(node.outputs)


def _skips_in(chain: Sequence[_Stretch], kept: int) -> Iterator[tuple[int, int]]:
    numbers: dict[Hashable, int] = {}
    looks = [numbers.setdefault(each.looks, len(numbers)) for each in chain]
    start = 0
    while start < len(chain):
        lengths = range(1, (len(chain) - start) // 2 + 1)
        for length in (each for each in lengths if looks[start + each] == looks[start]):
            block, repeats = looks[start : start + length], 1
            while looks[start + repeats * length :][:length] == block:
                repeats += 1
            if repeats > 1 and any(each.has_layer for each in chain[start : start + length]):
                if repeats > kept:
                    last, last_kept = start + repeats * length - 1, start + kept * length - 1
                    yield chain[last].end, chain[last_kept].end
                start += repeats * length - 1
                break
        start += 1


def _remaining(graph: Graph, skipped: Sequence[tuple[int, int]]) -> dict[int, list[int]]:
    """The nodes that the outputs still need, each with its producers, in the graph's order."""
    instead = dict(skipped)

    def source(node: int) -> int:
        return source(instead[node]) if node in instead else node

    needed = {source(each.node) for each in graph.outputs if each.node is not None}
    producers = {}
    for node in reversed(graph.nodes):
        if node.id in needed:
            producers[node.id] = [source(each) for each in node.producers]
            needed.update(producers[node.id])
    return dict(reversed(producers.items()))


def between_layers(graph: Graph, skipped: Sequence[tuple[int, int]] = ()) -> set[int]:
    """The other nodes that have a layer above them and a layer below."""
    producers = _remaining(graph, skipped)
    layers = {node for node in producers if ops.is_layer(graph.nodes[node])}
    below: set[int] = set()
    for node, sources in producers.items():
        if any(each in layers or each in below for each in sources):
            below.add(node)
    above: set[int] = set()
    for node, sources in reversed(producers.items()):
        if node in layers or node in above:
            above.update(sources)
    return (above & below) - layers
