"""The whole of PyXIR's decision on one graph, and the changes that may alter it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Dict, List, Set

from partdiff.snapshot import INPUT, Graph, Node, RuleVerdict
from partdiff.worker.dpu.checks import no_rule, objection
from partdiff.worker.dpu.islands import choose_island
from partdiff.worker.dpu.layers import Layer, visiting_order
from partdiff.worker.dpu.targets import Target
from partdiff.worker.dpu.translate import translate
from partdiff.worker.dpu.transposes import settle_transposes

_RESPELLINGS = {
    ("image.resize2d", "rounding_method"): "simplify-resize",
    ("image.resize2d", "cubic_alpha"): "simplify-resize",
    ("image.resize2d", "coordinate_transformation_mode"): "simplify-resize",
    ("nn.global_avg_pool2d", "pool_size"): "pool-as-mean",
    ("mean", "keepdims"): "keep-mean-dims",
    ("maximum", ""): "maximum-as-leaky-relu",
    ("nn.pad", "consumer"): "fold-pads",
    ("nn.pad", "pad_width"): "fold-pads",
    ("nn.dropout", ""): "remove-barriers",
    ("copy", ""): "remove-barriers",
    ("annotation.stop_fusion", ""): "remove-barriers",
}


@dataclass
class Decision:
    kept: Set[int] = field(default_factory=set)
    """The nodes that go to the DPU."""
    verdicts: Dict[int, RuleVerdict] = field(default_factory=dict)
    """Why each of the others does not."""


def decide(graph: Graph, target: Target) -> Decision:
    """Raises PyxirError where PyXIR would raise."""
    root = translate(graph, target.version)
    settle_transposes(root, target.version)
    order = visiting_order(root)
    objections = {layer: objection(layer, target) for layer in order}
    kept, count = choose_island(order, {layer for layer in order if objections[layer] is None})
    decision = Decision()
    for layer in kept:
        decision.kept.update(layer.takes_along, [layer.node.id] if layer.node else [])
    layers = {layer.node.id: layer for layer in order if layer.node}
    for node in graph.nodes:
        if node.id in decision.kept or node.op == INPUT:
            continue
        found = objections[layers[node.id]] if node.id in layers else no_rule(node.op, target)
        if found is None:
            decision.verdicts[node.id] = dropped(count)
        else:
            steps = _steps(node, found, graph, layers)
            decision.verdicts[node.id] = replace(found, remedies=[f"step:{step}" for step in steps])
    return decision


def dropped(islands: int) -> RuleVerdict:
    reason = f"PyXIR keeps only the largest of {islands} islands"
    return RuleVerdict("accepted", "modelled", "PyXIR largest island", reason)


def _steps(node: Node, found: RuleVerdict, graph: Graph, layers: Dict[int, Layer]) -> List[str]:
    if found.subject == "producer":
        after_bias = layers[node.id].inputs[0].kind == "BiasAdd"
        return ["restore-batch-norm"] if after_bias else []
    feeders = {graph.nodes[producer].op for producer in node.producers}
    if node.op == "transpose" and "transpose" in feeders:
        return ["cancel-transposes"]
    if node.op == "layout_transform":
        readers = [each.node.op for each in layers[node.id].consumers if each.node]
        return ["convert-layout=NHWC"] if "nn.conv2d_transpose" in readers else []
    step = _RESPELLINGS.get((node.op, found.subject))
    return [step] if step else []
