"""The other spellings of an operator that are worth trying when a backend will not take it."""

from __future__ import annotations

from partdiff.analysis.diagnosis import Blocker
from partdiff.snapshot import Node, ops

_STEPS = {
    "add": "add-as-bias-add",
    "bias_add": "bias-add-as-add",
    "batch_norm": "fold-batch-norm",
    "pad": "fold-pads",
    "squeeze": "flatten-as-reshape",
    "batch_flatten": "flatten-as-reshape",
    "mean": "mean-as-pool",
    "global_avg_pool2d": "pool-as-mean",
    "maximum": "maximum-as-leaky-relu",
    "resize2d": "resize-as-upsampling",
    "stop_fusion": "remove-barriers",
    "copy": "remove-barriers",
    "dropout": "remove-barriers",
    "transpose": "cancel-transposes",
    "layout_transform": "cancel-transposes",
    "permute_dims": "cancel-transposes",
}


def suggested(blockers: list[Blocker]) -> list[str]:
    """What the backend itself suggests."""
    return [r for blocker in blockers for tried in blocker.node.attempts for r in tried.remedies]


def respellings(blockers: list[Blocker]) -> list[str]:
    """The backend's suggestions, then a respelling of each blocker and of what stopped it."""
    found = suggested(blockers)
    for blocker in blockers:
        for node in filter(None, (blocker.neighbour, blocker.node)):
            if ops.meaning(node) == "resize2d" and blocker.refusals:
                found.append("step:simplify-resize")
            elif ops.meaning(node) in _STEPS and _applies(blocker, node):
                found.append(f"step:{_STEPS[ops.meaning(node)]}")
    return found


def _applies(blocker: Blocker, node: Node) -> bool:
    if ops.family(node) != "add":
        return True
    outline = blocker.diagnosis.side.outline
    source = outline.source(node)
    biases = len(outline.producers.get(outline.original[node.id], ())) == 1
    return biases and source is not None and ops.is_layer(source)
