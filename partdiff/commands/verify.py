"""Whether two files compute the same, or TVM's import of one computes what its runtime does."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from partdiff.errors import PartdiffError
from partdiff.experiments.models import OpenedModel, Runnable, at_once
from partdiff.experiments.verifying import keeps_names, verify_pair
from partdiff.protocol.numerics import VerifyImport
from partdiff.snapshot import Failure, Graph, ImporterFault, Snapshot
from partdiff.snapshot.joined_names import short_names
from partdiff.snapshot.verification import Place, Verification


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
    steps = [model.pipeline.settings.before for model in models]
    answer = verify_pair(models, snapshots, steps) if models[1:] else _alone(models[0])
    if isinstance(answer, Failure):
        raise PartdiffError(
            f"{' and '.join(labels)}: the run failed: {answer.cause.rstrip('.')}. "
            "Run it again with --verbose, or cut the model with --output-node."
        )
    # The imports have no say in a verdict that the samples have settled.
    is_settled = answer.unrelated or (answer.quantised and bool(answer.layer_samples))
    each_sides = [s.caveats if is_settled else _import_notes(s) for s in snapshots]
    shared = [note for note in each_sides[0] if note in each_sides[-1]]
    notes = shared + [
        f"{label}: {note}"
        for label, own in zip(labels, each_sides, strict=True)
        for note in own
        if note not in shared
    ]
    if not models[1:]:
        answer.short_names = short_names(snapshots[0].imported or Graph())
    right = labels[1] if models[1:] else answer.right
    answer = replace(answer, left=labels[0], right=right, notes=answer.notes + notes)
    return answer if models[1:] else _for_stock_tvm(answer, snapshots[0])


def _for_stock_tvm(answer: Verification, snapshot: Snapshot) -> Verification:
    """What ran was partdiff's import. The user's own build has none of its workarounds."""
    faults = [fault for fault in snapshot.importer_faults if fault.effect == "misreads"]
    places = list(map(_misreading, faults))
    return replace(
        answer,
        same_outputs=False if places else answer.same_outputs,
        same_with_workarounds=answer.same_outputs,
        misreadings=places,
        differences=places + answer.differences,
        notes=[note for note in answer.notes if note not in map(_workaround_note, faults)],
    )


def _misreading(fault: ImporterFault) -> Place:
    operators = [fault.operator] * len(fault.names)
    return Place(fault.names, fault.names, None, f"stock TVM {fault.stock}", operators, operators)


def _runnable(opened: OpenedModel) -> Runnable:
    if isinstance(opened.content, Snapshot):
        raise PartdiffError(
            f"{opened.path or opened.content.model.name}: a snapshot or dump has no weights, so it "
            "cannot be run. Give verify the model's own file."
        )
    return opened.content


def _import_notes(snapshot: Snapshot) -> list[str]:
    return [*snapshot.caveats, *map(_workaround_note, snapshot.importer_faults)]


def _workaround_note(fault: ImporterFault) -> str:
    lead = "" if fault.is_kept else "The result rests on a workaround of partdiff's. "
    return f"{lead}At {fault.operator} `{fault.names[0]}`, TVM's own importer {fault.stock}."


def _alone(model: Runnable) -> Verification | Failure:
    request, settings = model.session.as_second().request, model.pipeline.settings
    if request.format == "module":
        raise PartdiffError("a Relay module has no runtime but TVM. Give verify a second model.")
    task = VerifyImport(
        replace(request, stored_import=""),
        settings.before,
        model.inputs,
        sys.executable,
        by_name=keeps_names(model, settings.before),
    )
    return model.session.ask(task, "running the import against the format's own runtime")
