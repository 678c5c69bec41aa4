"""What both engines' rewrites of one name have in common."""

from __future__ import annotations

import re
from typing import Any, Callable, List

from partdiff.catalog.rewrite import Obstacle, Rewrite
from partdiff.snapshot import INPUT, Aspect, Graph, ops

_LAYOUTS = ("NCHW", "NHWC")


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
    def describe(argument: str) -> str:
        words = ("convert the layout to", "with kernels in", "and transposed ones in")
        return " ".join(" ".join(pair) for pair in zip(words, argument.split(",")))

    return Rewrite(
        function,
        "convert the layout to {}",
        _wanted_layout,
        lambda graph: any(node.layout == "NHWC" for node in graph.nodes) and "NCHW",
        argument=r"N(CHW|HWC)(,[OIHW]{4}){0,2}",
        example="NCHW or NHWC or NHWC,OHWI",
        after=after,
        describe=describe,
    )


def transposing(function: Callable[..., Any], converted: List[str], after: Rewrite) -> Rewrite:
    """For the operators that `convert-layout` only converts along with those above them."""
    return Rewrite(
        function,
        "transpose around the operators that are not in {}",
        lambda obstacle: (
            obstacle.node.layout
            and ops.meaning(obstacle.node) not in converted
            and _data_layout(obstacle)
        ),
        argument="N(CHW|HWC)",
        example="NCHW or NHWC",
        after=(after,),
    )


def for_rank(layout: str, op: str) -> str:
    space = "W" if "1d" in op else "DHW" if "3d" in op else "HW"
    return layout.replace("HW", space)


def _planar(layout: str) -> str:
    """The layout for images that is like this one for sequences or volumes."""
    return re.sub("D?H?W", "HW", layout)


def _data_layout(obstacle: Obstacle) -> str:
    if not obstacle.verdict or not obstacle.refused(Aspect.LAYOUT):
        return ""
    return next((c for c in map(_planar, obstacle.verdict.choices) if c in _LAYOUTS), "")


def _wanted_layout(obstacle: Obstacle) -> str:
    graph, node, verdict = obstacle
    layout = _planar(node.layout)
    if verdict and obstacle.refused(Aspect.KERNEL_LAYOUT) and layout in _LAYOUTS:
        choices = [c for c in map(_planar, verdict.choices) if re.fullmatch("[OIHW]{4}", c)]
        if not choices:
            return ""
        # The other kind of convolution keeps its kernels, unless it asks for others itself.
        kernels = {
            ops.family(each): _planar(each.attrs["kernel_layout"])
            for each in graph.nodes
            if "kernel_layout" in each.attrs and _planar(each.layout) == layout
        }
        for each in graph.nodes if len(kernels) > 1 else ():
            for tried in each.attempts:
                if tried.aspect is Aspect.KERNEL_LAYOUT and tried.choices:
                    kernels[ops.family(each)] = _planar(tried.choices[0])
        kernels[ops.family(node)] = choices[0]
        wanted = [k for _, k in sorted(kernels.items()) if re.fullmatch("[OIHW]{4}", k)]
        return ",".join([layout, *dict.fromkeys(wanted)][:3])
    if node.op == "layout_transform":  # a pipeline converted all but the layer below
        readers = (each for each in graph.nodes if node.id in each.producers)
        if any(ops.family(reader) == "deconv" for reader in readers):
            return {"NHWC": "NHWC", "NCHW": "NCHW"}.get(node.attrs["src_layout"], "")
    return _data_layout(obstacle)
