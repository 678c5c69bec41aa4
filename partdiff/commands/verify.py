"""Whether two files compute the same, or TVM's import of one computes what its runtime does."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from partdiff import catalog
from partdiff.analysis.fragments import landmarks
from partdiff.errors import PartdiffError
from partdiff.experiments.models import OpenedModel, Runnable, at_once
from partdiff.protocol.numerics import ReadGraphs, VerifyImport, VerifyPair
from partdiff.snapshot import Failure, Graph, Snapshot
from partdiff.snapshot.verification import Verification

_TENSORFLOW = ("graphdef", "pbtxt", "saved_model")


def verify_models(opened: Sequence[OpenedModel], labels: Sequence[str] | None) -> Verification:
    models = list(map(_runnable, opened))
    labels = labels or [model.session.model.name for model in models]
    snapshots = at_once(opened, OpenedModel.snapshot)
    for label, snapshot in zip(labels, snapshots, strict=True):
        if snapshot.failure:
            raise PartdiffError(
                f"{label}: {snapshot.failure.stage} failed: {snapshot.failure.cause.rstrip('.')}. "
                "`partdiff show` says more."
            )
    answer = _pair(models, snapshots) if models[1:] else _alone(models[0])
    if isinstance(answer, Failure):
        raise PartdiffError(
            f"{' and '.join(labels)}: the run failed: {answer.cause.rstrip('.')}. "
            "Run it again with --verbose, or cut the model with --output-node."
        )
    notes = [
        f"{label}: {note}" if models[1:] else note
        for label, snapshot in zip(labels, snapshots, strict=True)
        for note in _import_notes(snapshot)
    ]
    right = labels[1] if models[1:] else answer.right
    return replace(answer, left=labels[0], right=right, notes=answer.notes + notes)


def _runnable(opened: OpenedModel) -> Runnable:
    if isinstance(opened.content, Snapshot):
        raise PartdiffError(
            f"{opened.path or opened.content.model.name}: a snapshot or dump has no weights, so it "
            "cannot be run. Give verify the model's own file."
        )
    return opened.content


def _import_notes(snapshot: Snapshot) -> list[str]:
    return snapshot.caveats + [
        f"The result rests on a workaround of partdiff's. At {fault.operator} "
        f"`{', '.join(fault.names[:1])}`, TVM's own importer {fault.stock}."
        for fault in snapshot.importer_faults
    ]


def _pair(models: list[Runnable], snapshots: list[Snapshot]) -> Verification | Failure:
    steps = [model.pipeline.settings.before for model in models]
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
    by_name = list(map(_keeps_names, models))
    task = VerifyPair(own, right, steps, marks, inputs, sys.executable, by_name)
    answer = models[0].session.ask(task, "running both models")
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


def _alone(model: Runnable) -> Verification | Failure:
    request, settings = model.session.as_second().request, model.pipeline.settings
    if request.format == "module":
        raise PartdiffError("a Relay module has no runtime but TVM. Give verify a second model.")
    task = VerifyImport(
        replace(request, stored_import=""),
        settings.before,
        model.inputs,
        sys.executable,
        by_name=_keeps_names(model),
    )
    return model.session.ask(task, "running the import against the format's own runtime")


def _keeps_names(model: Runnable) -> bool:
    """Whether each operator of the import holds the result of the node that it is named for."""
    settings = model.pipeline.settings
    converted = model.session.model.format in catalog.find_engine(settings.engine).converted_formats
    return not converted and not settings.before
