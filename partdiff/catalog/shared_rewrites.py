"""What both engines' rewrites of one name have in common."""

from __future__ import annotations

import re
from typing import Any, Callable

from partdiff.catalog.rewrite import Obstacle, Rewrite
from partdiff.snapshot import INPUT, Aspect, Graph, ops


def bind_params(mod: Any) -> Any:
    """Every `prepare` starts by binding the weights, so this step adds nothing to it."""
    return mod


def _reads_variable(obstacle: Obstacle) -> bool:
    wants_constant = obstacle.verdict is not None and obstacle.verdict.aspect is Aspect.CONSTANT
    return wants_constant and any(o.unbound for n in obstacle.graph.nodes for o in n.inputs)


BIND_PARAMS = Rewrite(bind_params, "bind the weights as constants", _reads_variable)


def pinning(function: Callable[..., Any]) -> Rewrite:
    def symbolic(graph: Graph) -> bool:
        return any(None in node.type.shape for node in graph.nodes if node.op == INPUT)

    return Rewrite(
        function,
        "set each symbolic dimension of the inputs to 1",
        lambda obstacle: (
            obstacle.verdict and obstacle.verdict.symbolic and symbolic(obstacle.graph)
        ),
        symbolic,
    )


def converting(function: Callable[..., Any], *after: Rewrite) -> Rewrite:
    return Rewrite(
        function,
        "convert the layout to {}",
        _wanted_layout,
        lambda graph: any(node.layout == "NHWC" for node in graph.nodes) and "NCHW",
        argument=r"N(CHW|HWC)(,[OIHW]{4})?",
        example="NCHW or NHWC or NHWC,OHWI",
        after=after,
    )


def _wanted_layout(obstacle: Obstacle) -> str:
    choices = obstacle.verdict.choices if obstacle.verdict else []
    layout = obstacle.node.layout
    if obstacle.refused(Aspect.LAYOUT):
        return next((choice for choice in choices if choice in ("NCHW", "NHWC")), "")
    if obstacle.refused(Aspect.KERNEL_LAYOUT) and layout in ("NCHW", "NHWC"):
        return next((f"{layout},{c}" for c in choices if re.fullmatch("[OIHW]{4}", c)), "")
    if obstacle.node.op == "layout_transform":  # a pipeline converted all but the layer below
        readers = (n for n in obstacle.graph.nodes if obstacle.node.id in n.producers)
        if any(ops.family(reader) == "deconv" for reader in readers):
            return {"NHWC": "NHWC", "NCHW": "NCHW"}.get(obstacle.node.attrs["src_layout"], "")
    return ""
