"""What a model's owner can do about a verdict, and which later refusals are news."""

from __future__ import annotations

from dataclasses import replace
from typing import Dict, List, Sequence, Set

from partdiff.snapshot import INPUT, Aspect, Graph, Node, RuleVerdict, ops
from partdiff.snapshot.graph import Concept

_CONCEPTS: Dict[Aspect, Concept] = {
    Aspect.LAYOUT: "layout",
    Aspect.KERNEL_LAYOUT: "layout",
    Aspect.DTYPE: "dtype",
}
_HELP: Dict[Concept, str] = {
    "broadcast": "expand the smaller operand to the shape of the other",
    "dynamic-shape": "export the model with fixed input shapes",
    "no-heavy-compute": "offload the operators that part this region from a layer",
    "not-constant": "freeze the weights in the export, and bind them before partitioning",
    "per-channel": "quantise per tensor (TFLite converter: _experimental_disable_per_channel = "
    "True; onnxruntime: per_channel=False; PyTorch: is_per_channel=False)",
    "scalar-operand": "expand the scalar to the shape of the other operand",
}


def advised(verdict: RuleVerdict) -> RuleVerdict:
    concept = verdict.concept or _CONCEPTS.get(verdict.aspect, "")
    if verdict.symbolic and not verdict.concept:
        concept = "dynamic-shape"
    verdict = replace(verdict, concept=concept)
    return replace(verdict, help=verdict.help or _help(verdict))


def _help(verdict: RuleVerdict) -> str:
    concept, wanted = verdict.concept, " or ".join(filter(str.isalnum, verdict.choices))
    if "implicit batch mode is on" in verdict.reason:
        return "turn implicit batch mode off (use_implicit_batch=False in the target)"
    if verdict.subject.startswith("disabled") and verdict.required.startswith("no "):
        return f"take {verdict.required[3:]} out of the backend's {verdict.subject}"
    if concept == "layout" and wanted and verdict.subject not in ("src_layout", "dst_layout"):
        what = "weights' layout" if verdict.aspect is Aspect.KERNEL_LAYOUT else "layout"
        return f"convert the {what} to {wanted} before partitioning"
    if concept == "dtype" and wanted and verdict.observed not in ("int32", "int64", "bool"):
        return f"export this part of the model in {wanted}"
    if concept == "batch-dimension" and verdict.required in ("1", "at most 1"):
        return "export the model with a batch size of 1, and keep the batch as the first dimension"
    if concept == "grouped" and "1" in verdict.choices:
        return "split the convolution into one for each group, and concatenate their results"
    if concept == "padding" and verdict.subject == "padding":
        return "pad both sides equally, or move the padding into an operator of its own"
    return _HELP.get(concept, "")


def name_unfolded(graph: Graph) -> None:
    """An operand that is "not constant" is often one that a pass could make so."""
    foldable: Set[int] = set()
    for node in graph.nodes:
        fixed = (o.node in foldable or (o.node is None and not o.unbound) for o in node.inputs)
        if node.inputs and all(fixed):
            foldable.add(node.id)
    for node in graph.nodes if foldable else ():
        for verdict in (v for v in (*node.attempts, *node.further) if v.concept == "not-constant"):
            reader = _reader(graph, node, verdict)
            sources = [operand.node for operand in reader.inputs[1:] if operand.node is not None]
            if sources and foldable.issuperset(sources):
                source = graph.nodes[sources[0]]
                what = "weights" if ops.is_layer(reader) else "operand"
                verdict.reason = (
                    f"the backend needs a constant as the {what} of the {reader.op}, and finds "
                    f"a {source.op} of constants that was not folded"
                )
                option = " with fold_qnn=True" if source.op.startswith("qnn.") else ""
                verdict.help = f"run FoldConstant{option} before partitioning"


def name_activations(graph: Graph) -> None:
    """An operand that is computed from the model's inputs is no weight, and cannot be frozen."""
    activations: Set[int] = set()
    for node in graph.nodes:
        if node.op == INPUT or activations.intersection(node.producers):
            activations.add(node.id)
    for node in graph.nodes:
        for verdict in (v for v in (*node.attempts, *node.further) if v.concept == "not-constant"):
            reader = _reader(graph, node, verdict)
            computed = [operand for operand in reader.inputs if operand.node in activations]
            has_weights = any(operand.unbound for operand in reader.inputs) or (
                not activations.issuperset(reader.producers)
            )
            if has_weights or not computed or _kernel_is_an_input(graph, reader):
                continue
            if len(reader.inputs) == len(computed) == 2:
                what = f"both operands of the {reader.op} are activations"
                verdict.reason = f"{what}, and the backend needs one of them constant"
            verdict.help = (
                "add support for computed operands to the backend, or leave it on the host"
            )


def _kernel_is_an_input(graph: Graph, node: Node) -> bool:
    """A file that was exported without its weights has them among its inputs."""
    if ops.family(node) not in ("conv", "deconv") or len(node.producers) < 2:
        return False
    kernel = graph.nodes[node.producers[1]]
    while ops.only_moves_data(kernel) and kernel.producers:
        kernel = graph.nodes[kernel.producers[0]]
    return kernel.op == INPUT


def _reader(graph: Graph, node: Node, verdict: RuleVerdict) -> Node:
    """The operator whose operand a rule found not to be constant."""
    if verdict.stopped_at is not None:
        return graph.nodes[verdict.stopped_at]
    members = [graph.nodes[member] for member in verdict.covers]
    return next(filter(ops.is_layer, members), node)


def news(first: RuleVerdict, later: Sequence[RuleVerdict]) -> List[RuleVerdict]:
    """Those of one rule's later refusals that do not follow from an earlier one."""
    kept = [first]
    for verdict in later:
        if not any(_follows(verdict, earlier) for earlier in kept):
            kept.append(verdict)
    return kept[1:]


def _follows(verdict: RuleVerdict, earlier: RuleVerdict) -> bool:
    if verdict.reason == earlier.reason or (verdict.concept and verdict.concept == earlier.concept):
        return True
    by_position = verdict.aspect in (Aspect.SHAPE, Aspect.AXIS)
    if earlier.concept in ("broadcast", "rank", "scalar-operand"):
        return by_position
    if earlier.concept == "layout":
        anywhere = ("batch-dimension", "dynamic-shape", "grouped", "per-channel")
        return by_position and verdict.concept not in anywhere
    return verdict.subject == earlier.subject and not by_position
