"""What both engines' rewrites of one name have in common."""

from __future__ import annotations

import re
from typing import Any, Callable, List, Sequence

from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import INPUT, Aspect, Graph, Node, ops

_LAYOUTS = ("NCHW", "NHWC")


def bind_params(mod: Any) -> Any:
    """Every `prepare` starts by binding the weights, so this step adds nothing to it."""
    return mod


def _reads_variable(obstacle: Obstacle) -> bool:
    wants_constant = obstacle.verdict is not None and obstacle.verdict.aspect is Aspect.CONSTANT
    return wants_constant and any(o.unbound for n in obstacle.graph.nodes for o in n.inputs)


BIND_PARAMS = Rewrite(bind_params, "bind the weights as constants", _reads_variable)


def pinning(function: Callable[..., Any]) -> Rewrite:
    """Declares an engine's `pin-batch`."""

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
    """Declares an engine's `convert-layout`."""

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
    """A layout for images, as the one for sequences or volumes if the operator takes those."""
    if "1d" in op:
        return layout.replace("HW", "W")
    return layout.replace("HW", "DHW") if "3d" in op else layout


def _planar(layout: str) -> str:
    """The layout for images that is like this one for sequences or volumes."""
    return re.sub("D?H?W", "HW", layout)


def _data_layout(obstacle: Obstacle) -> str:
    """The layout that a check asked for, if it refused the operator's."""
    if not obstacle.verdict or not obstacle.refused(Aspect.LAYOUT):
        return ""
    return next((c for c in map(_planar, obstacle.verdict.choices) if c in _LAYOUTS), "")


def _wanted_layout(obstacle: Obstacle) -> str:
    """The argument of `convert-layout` that could remove the obstacle, or else nothing."""
    graph, node, verdict = obstacle
    if verdict and obstacle.refused(Aspect.KERNEL_LAYOUT) and _planar(node.layout) in _LAYOUTS:
        return _with_kernel_layouts(graph, node, verdict.choices)
    if node.op == "layout_transform":  # a pipeline converted all but the layer below
        readers = (each for each in graph.nodes if node.id in each.producers)
        if any(ops.family(reader) == "deconv" for reader in readers):
            source = node.attrs["src_layout"]
            return source if source in _LAYOUTS else ""
    return _data_layout(obstacle)


def _with_kernel_layouts(graph: Graph, layer: Node, allowed: Sequence[str]) -> str:
    """Such as "NHWC,OHWI", for a layer whose kernel must have one of the allowed layouts."""
    layout = _planar(layer.layout)
    choices = [each for each in map(_planar, allowed) if _is_kernel_layout(each)]
    if not choices:
        return ""
    # The other kind of convolution keeps its kernels, unless it asks for others itself.
    kernels = {}
    for node in graph.nodes:
        if "kernel_layout" in node.attrs and _planar(node.layout) == layout:
            kernels[ops.family(node)] = _planar(node.attrs["kernel_layout"])
    if len(kernels) > 1:
        for node in graph.nodes:
            for tried in node.attempts:
                if tried.aspect is Aspect.KERNEL_LAYOUT and tried.choices:
                    kernels[ops.family(node)] = _planar(tried.choices[0])
    kernels[ops.family(layer)] = choices[0]
    wanted = [kernels[family] for family in sorted(kernels) if _is_kernel_layout(kernels[family])]
    return ",".join([layout, *dict.fromkeys(wanted)][:3])


def _is_kernel_layout(layout: str) -> bool:
    return bool(re.fullmatch("[OIHW]{4}", layout))
