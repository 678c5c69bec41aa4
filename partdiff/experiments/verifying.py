"""Has a worker run a model's file, alone or against another, for `verify` and for the gate."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from partdiff.analysis.fragments import are_unrelated, landmarks
from partdiff.experiments.models import Runnable
from partdiff.protocol.numerics import (
    FindNonFinite,
    NonFiniteOutputs,
    ReadGraphs,
    RealInput,
    VerifyPair,
)
from partdiff.runner.session import TaskFailure
from partdiff.snapshot import INPUT, Failure, Graph, Snapshot
from partdiff.snapshot.fragments import bare_input
from partdiff.snapshot.joined_names import short_names
from partdiff.snapshot.verification import Verification

_TENSORFLOW = ("graphdef", "pbtxt", "saved_model")


def verify_pair(
    models: Sequence[Runnable],
    snapshots: Sequence[Snapshot],
    steps: list[list[str]],
    *,
    only_agreement: bool = False,
) -> Verification | Failure:
    """`steps` are the `--before` steps of each side. Without any, the files themselves are run."""
    graphs: list[Graph] = []
    for model, snapshot, before in zip(models, snapshots, steps, strict=True):
        read = model.session.ask(ReadGraphs([before])) if before else [snapshot.imported or Graph()]
        if isinstance(read, Failure):
            return read
        graphs += read
    inputs = [model.inputs for model in models]
    marks = landmarks(*graphs)
    left, right = (model.session.as_second() for model in models)
    own = replace(left.request, stored_import="")
    by_name = list(map(keeps_names, models, steps))
    task = VerifyPair(own, right, steps, marks, inputs, sys.executable, by_name)
    task.are_unrelated, task.only_agreement = are_unrelated(*graphs), only_agreement
    answer = models[0].session.ask(task, "running both models")
    if isinstance(answer, TaskFailure) and answer.status == "timeout" and not only_agreement:
        answer = _only_the_layers(models[0], task, graphs) or answer
    if isinstance(answer, Verification):
        answer.short_names = {**short_names(graphs[1]), **short_names(graphs[0])}
    # TensorFlow's outputs have no order. Elsewhere it may be all that tells them apart.
    ordered = not any(model.session.model.format in _TENSORFLOW for model in models)
    ours, theirs = ([output.type for output in graph.outputs] for graph in graphs)
    if isinstance(answer, Verification) and answer.same_outputs and ordered and ours == theirs:
        in_order = landmarks(graphs[0], graphs[1], same_interface=True).outputs == marks.outputs
        advice = "If that is intended, give --output-node for each side's outputs in one order."
        return (
            answer
            if in_order
            else replace(answer, same_outputs=None, notes=[*answer.notes, advice])
        )
    return answer


def _only_the_layers(model: Runnable, task: VerifyPair, graphs: list[Graph]) -> Verification | None:
    """For float16, whose errors are measured far sooner than equality is shown."""
    has_half = [any(node.type.dtype == "float16" for node in graph.nodes) for graph in graphs]
    if has_half[0] == has_half[1] or any(task.steps):
        return None
    found = model.session.ask(replace(task, only_agreement=True), "measuring each layer")
    if isinstance(found, Failure) or not found.layer_samples:
        return None
    why = "The search for inputs that tell them apart ran out of time. Give a longer --timeout."
    same_outputs = False if found.differences else None
    return replace(found, same_outputs=same_outputs, notes=[why, *found.notes])


def find_non_finite(model: Runnable, inputs: list[RealInput]) -> NonFiniteOutputs | Failure:
    request = replace(model.session.as_second().request, stored_import="")
    task = FindNonFinite(request, inputs, sys.executable)
    return model.session.ask(task, "running the model on its inputs")


def by_own_names(
    own: list[RealInput], graph: Graph, others: list[RealInput], other_graph: Graph
) -> list[RealInput]:
    """A model's samples, with those that were given under the names of the other's inputs."""
    counterparts = {
        bare_input(other_graph.nodes[ends.left.node].label): graph.nodes[ends.right.node].label
        for ends in landmarks(other_graph, graph).inputs
    }
    own_names = {bare_input(node.label) for node in graph.nodes if node.op == INPUT}
    other_names = {bare_input(node.label) for node in other_graph.nodes if node.op == INPUT}
    found = {}
    for entry in (*others, *own):
        if name := counterparts.get(bare_input(entry.name)):
            found[bare_input(name)] = replace(entry, name=name)
    for entry in own:  # a name that neither has is kept, so that it is reported
        if bare_input(entry.name) not in other_names - own_names:
            found[bare_input(entry.name)] = entry
    return list(found.values())


def keeps_names(model: Runnable, steps: Sequence[str]) -> bool:
    """Whether each operator of the import holds the result of the node that it is named for."""
    return model.session.model.format not in model.engine.converted_formats and not steps
