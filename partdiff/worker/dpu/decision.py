"""The whole of PyXIR's decision on one graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Container, Dict, List, Set

from partdiff.snapshot import INPUT, Graph, RuleVerdict
from partdiff.worker.checks.quantisation import quantised_nodes
from partdiff.worker.dpu.checks import no_rule, objections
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
    further: Dict[int, List[RuleVerdict]] = field(default_factory=dict)
    """The other limits that it breaks."""


def decide(graph: Graph, target: Target, assumed: Container[int] = ()) -> Decision:
    """Raises PyxirError where PyXIR would raise. The `assumed` nodes pass every check."""
    root = translate(graph, target.version)
    settle_transposes(root, target.version)
    order = visiting_order(root)
    against = {layer: objections(layer, target) for layer in order}
    for layer in (each for each in order if each.node and each.node.id in assumed):
        # PyXIR's own transposes get stuck at an operator that it does not know.
        stuck = [
            n for n in (*layer.inputs, *layer.consumers) if n.kind == "Transpose" and not n.node
        ]
        against.update((each, []) for each in [layer, *stuck])
    kept, count = choose_island(order, {layer for layer in order if not against[layer]})
    decision = Decision()
    for layer in kept:
        decision.kept.update(layer.takes_along, [layer.node.id] if layer.node else [])
    layers = {layer.node.id: layer for layer in order if layer.node}
    quantised = quantised_nodes(graph)
    for node in graph.nodes:
        if node.id in decision.kept or node.op == INPUT:
            continue
        found = against[layers[node.id]] if node.id in layers else [no_rule(node.op, target)]
        if node.id in quantised and node.id not in assumed:
            found = [_takes_floats()]
        decision.verdicts[node.id], *decision.further[node.id] = found or [dropped(count)]
    return decision


def _takes_floats() -> RuleVerdict:
    return RuleVerdict(
        "no-rule",
        "modelled",
        reason="PyXIR takes float models, and quantises them itself",
        help="export the float model, without quantisation",
        concept="quantised",
    )


def dropped(islands: int) -> RuleVerdict:
    reason = f"PyXIR keeps only the largest of {islands} islands"
    return RuleVerdict("accepted", "modelled", "PyXIR largest island", reason)
