"""Holds a model to finite outputs on the check's samples, and to its reference's outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.wording import accuracy, differences
from partdiff.analysis.wording.english import listing
from partdiff.catalog import DEFAULT_ENGINE
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.models import OpenedModel, Runnable, at_once, open_models
from partdiff.experiments.numerics import check_steps
from partdiff.experiments.verifying import by_own_names, find_non_finite, verify_pair
from partdiff.gate.results import CheckResult
from partdiff.gate.spec import Check
from partdiff.snapshot import Failure, Graph, Snapshot
from partdiff.snapshot.verification import OutputAgreement, Verification

T = TypeVar("T")


def examine_outputs(
    result: CheckResult,
    check: Check,
    opened: Sequence[OpenedModel],
    snapshots: Sequence[Snapshot],
    config: Config,
) -> None:
    """The model is the last side. Raises if something that the check demands cannot be told."""
    compares = check.same_outputs or check.has_agreement
    model = _file_with_weights(opened[-1])
    if model and not model.engine.imports_models and (compares or check.inputs):
        # Outputs are compared by way of an import, so the default engine opens the files again.
        plain = replace(
            config,
            engine=DEFAULT_ENGINE,
            backend="",
            options={},
            before=[],
            python=None,
            plugins=[],
        )
        with open_models([each.path for each in opened], plain, needs_backend=False) as imported:
            _examine_files(result, check, imported, at_once(imported, OpenedModel.snapshot))
    else:
        _examine_files(result, check, opened, snapshots)
    if model and compares:
        _require_harmless_steps(result, model)


def _examine_files(
    result: CheckResult, check: Check, opened: Sequence[OpenedModel], snapshots: Sequence[Snapshot]
) -> None:
    files = list(map(_file_with_weights, opened))
    if check.inputs and files[-1]:
        _require_finite(result, files[-1], opened, snapshots)
    elif check.inputs:
        result.notes.append("A snapshot or dump has no weights, so it was not run on the inputs.")
    if not (check.same_outputs or check.has_agreement):
        return
    models = [each for each in files if each]
    if len(models) < 2:
        raise PartdiffError(
            "a snapshot or dump has no weights, so the outputs cannot be compared. "
            "Give the check the model's and the reference's own files."
        )
    if check.has_agreement:
        _require_agreement(result, check, _compared(models, snapshots, only_agreement=True))
    if check.same_outputs:
        _require_equal(result, _compared(models, snapshots, only_agreement=False))


def _file_with_weights(model: OpenedModel) -> Runnable | None:
    content = model.content
    return content if isinstance(content, Runnable) and not content.rerun else None


def _answer(answer: T | Failure) -> T:
    if isinstance(answer, Failure):
        raise PartdiffError(
            f"the outputs could not be checked: {answer.cause.rstrip('.')}. "
            "Run it again with --verbose, a longer --timeout or fewer samples."
        )
    return answer


def _compared(
    models: list[Runnable], snapshots: Sequence[Snapshot], *, only_agreement: bool
) -> Verification:
    found = _answer(verify_pair(models, snapshots, [[], []], only_agreement=only_agreement))
    found.left, found.right = "the reference", "the model"
    return found


def _require_finite(
    result: CheckResult,
    model: Runnable,
    opened: Sequence[OpenedModel],
    snapshots: Sequence[Snapshot],
) -> None:
    inputs = model.inputs
    if snapshots[1:] and (reference := snapshots[0].imported):
        theirs = opened[0].content.inputs if isinstance(opened[0].content, Runnable) else []
        inputs = by_own_names(inputs, snapshots[-1].imported or Graph(), theirs, reference)
    if not inputs:
        return
    found = _answer(find_non_finite(model, inputs))
    if found.obstacle:
        result.notes.append(f"The model was not run on the inputs, since {found.obstacle}.")
    elif found.failing:
        where = "the check's input"
        if found.first_sample:
            where = f"{found.failing} of {found.samples} samples, first on `{found.first_sample}`"
        outputs = listing(f"`{name}`" for name in found.first_outputs)
        result.output_losses.append(f"the model gives NaN or infinity in {outputs} on {where}")


def _require_equal(result: CheckResult, found: Verification) -> None:
    result.verification = result.verification or found
    if found.same_outputs is None:
        why = [differences.sentence(found, place) for place in found.untested[:1]] + found.notes
        raise PartdiffError(
            " ".join(["same_outputs is true, and partdiff cannot tell whether they are.", *why])
            + " Give min_snr_db and inputs in its place."
        )
    if not found.same_outputs:
        how = differences.summary(found).rstrip(".")
        result.output_losses.append(f"same_outputs is true, and {how}")
        places = [] if found.unrelated or found.layer_samples else found.differences[:1]
        result.notes += [f"First difference: {differences.sentence(found, p)}" for p in places]
        result.notes += [note for note in _worst_layer(found) if note not in result.notes]


def _require_agreement(result: CheckResult, check: Check, found: Verification) -> None:
    result.verification = found
    losses = [place.reason for place in found.differences]
    if not losses and (found.same_outputs is None or not found.agreement):
        raise PartdiffError(" ".join(["the outputs cannot be compared.", *found.notes]))
    has_no_scores = all(each.top1 is None and not each.reason for each in found.agreement)
    if check.min_top1 is not None and has_no_scores and not losses:
        raise PartdiffError(
            "min_top1 is given, and no output has scores along its last axis. "
            "Give min_snr_db or min_cosine in its place."
        )
    for output in found.agreement:
        losses += _shortfalls(check, output)
    result.output_losses += losses
    if found.agreement:
        result.notes += [text for label, text in accuracy.remarks(found) if label == "output"]
    if losses:
        result.notes += _worst_layer(found)
    if found.agreement and not found.real_input:
        result.notes.append(f"{accuracy.WITHOUT_REAL_DATA} Give the check `inputs`.")
    result.notes += accuracy.seeded_inputs(found)


def _shortfalls(check: Check, output: OutputAgreement) -> Iterator[str]:
    """Each sample is held to the cosine and to the SNR, since a mean hides one that is ruined."""
    name = f"`{output.right}`"
    if output.reason:
        yield f"at {name}{_on(output.worst_sample)}, {output.reason}"
        return
    least, cosine = check.min_cosine, output.lowest_cosine
    if least is not None and cosine is not None and cosine < least:
        shown = _below(cosine, least, digits=4)
        yield f"min_cosine is {least}, and {name} has {shown}{_on(output.lowest_cosine_sample)}"
    least, ratio = check.min_snr_db, output.lowest_snr_db
    if least is not None and ratio is not None and ratio < least:
        shown = _below(ratio, least, digits=1)
        yield f"min_snr_db is {least:g}, and {name} has {shown} dB{_on(output.worst_sample)}"
    least = check.min_top1
    if least is not None and output.top1 is not None and output.top1 < least:
        yield f"min_top1 is {least}, and {name} has {_below(output.top1, least, digits=2)}"


def _below(value: float, limit: float, digits: int) -> str:
    """With as many digits as show that it is below the limit."""
    while round(value, digits) >= limit:
        digits += 1
    return f"{value:.{digits}f}"


def _on(sample: str) -> str:
    return f" on `{sample}`" if sample else ""


def _worst_layer(found: Verification) -> list[str]:
    if not (found.layer_samples and found.worst_layer):
        return []
    return [f"Worst layer: {differences.worst_layer(found, found.worst_layer)}"]


def _require_harmless_steps(result: CheckResult, model: Runnable) -> None:
    """The files were compared, and what is deployed has been through the `before` steps too."""
    steps = model.pipeline.settings.before
    numerics = check_steps(model, [], steps) if steps else None
    if numerics and numerics.status == "different":
        result.output_losses.append(f"the `before` steps change the model: {numerics.reason}")
    elif numerics and numerics.status == "not-run":
        raise PartdiffError(
            f"partdiff cannot tell whether the `before` steps keep the outputs: {numerics.reason}. "
            "Compare the outputs in a check without them."
        )
