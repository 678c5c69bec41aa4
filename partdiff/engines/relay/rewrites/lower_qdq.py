from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import ops

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def lower_qdq(mod: tvm.IRModule, to: str) -> tvm.IRModule:
    if to == "integer":
        mod = relay.transform.FoldConstant()(mod)
        mod = relay.transform.FakeQuantizationToInteger()(mod)
    return relay.transform.FoldConstant(fold_qnn=to == "float")(mod)


def _applies(obstacle: Obstacle) -> list[str]:
    """Floats come first, as that leaves the way to integers in sight."""
    graph, node, _ = obstacle
    layers = [node]
    if node.op == "qnn.dequantize":
        layers = [each for each in graph.nodes if node.id in each.producers]
    wanted = {"float"} if _has_quantised_weights(obstacle) else set()
    for layer in filter(ops.is_layer, layers):
        source = obstacle.source(layer)
        if source and source.op == "qnn.dequantize":
            wanted.add("integer")
        if _has_quantised_weights(obstacle._replace(node=layer)):
            wanted.add("float")
    return sorted(wanted)


def _has_quantised_weights(obstacle: Obstacle) -> bool:
    return any(each.op == "qnn.dequantize" for each in obstacle.unfolded())


REWRITE = Rewrite(
    lower_qdq,
    "give the layers between dequantize and quantize {} weights",
    _applies,
    argument="float|integer",
    example="float or integer",
    describe={
        "float": "fold the quantised weights to floats",
        "integer": "turn QDQ layers into integer operators",
    }.__getitem__,
)
