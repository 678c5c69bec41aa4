"""The whole of PyXIR's decision on one graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Container, Dict, Set

from partdiff.snapshot import INPUT, Graph, RuleVerdict
from partdiff.worker.dpu.checks import no_rule, objection
from partdiff.worker.dpu.islands import choose_island
from partdiff.worker.dpu.layers import visiting_order
from partdiff.worker.dpu.targets import Target
from partdiff.worker.dpu.translate import translate
from partdiff.worker.dpu.transposes import settle_transposes


@dataclass
class Decision:
    kept: Set[int] = field(default_factory=set)
    """The nodes that go to the DPU."""
    verdicts: Dict[int, RuleVerdict] = field(default_factory=dict)
    """Why each of the others does not."""


def decide(graph: Graph, target: Target, assumed: Container[int] = ()) -> Decision:
    """Raises PyxirError where PyXIR would raise. The `assumed` nodes pass every check."""
    root = translate(graph, target.version)
    settle_transposes(root, target.version)
    order = visiting_order(root)
    objections = {layer: objection(layer, target) for layer in order}
    objections.update((each, None) for each in order if each.node and each.node.id in assumed)
    kept, count = choose_island(order, {layer for layer in order if objections[layer] is None})
    decision = Decision()
    for layer in kept:
        decision.kept.update(layer.takes_along, [layer.node.id] if layer.node else [])
    layers = {layer.node.id: layer for layer in order if layer.node}
    for node in graph.nodes:
        if node.id in decision.kept or node.op == INPUT:
            continue
        found = objections[layers[node.id]] if node.id in layers else no_rule(node.op, target)
        decision.verdicts[node.id] = found or dropped(count)
    return decision


def dropped(islands: int) -> RuleVerdict:
    reason = f"PyXIR keeps only the largest of {islands} islands"
    return RuleVerdict("accepted", "modelled", "PyXIR largest island", reason)
