"""`partdiff fix` from start to end: what it accepts, and what it does if TVM refuses the model."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from partdiff.analysis.results import Report
from partdiff.catalog.writing import SLIM, data_name
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.drafts import Drafts
from partdiff.experiments.models import OpenedModel, Runnable, open_models
from partdiff.experiments.repair import Repair, repair
from partdiff.files import is_stream
from partdiff.runner.overwrites import named_files, sparing_inputs

Examine = Callable[[Sequence[OpenedModel], Config], Report]


def fix_model(
    model: Any,
    reference: Any,
    config: Config,
    examine: Examine,
    output: Path | None = None,
    script: Path | None = None,
) -> Repair:
    sources = [model] if reference is None else [model, reference]
    inputs = [each for each in sources if isinstance(each, (str, os.PathLike))]
    inputs += named_files(config)
    data = (
        output.with_name(data_name(output.name))
        if output and output.name and not is_stream(output)
        else None
    )

    def run(config: Config) -> tuple[Repair, Drafts]:
        with open_models(sources, config) as opened:
            runnable = _require_writable_model(opened[0], output)
            _require_import(opened[0])
            report = examine(opened, config)
            if report.sides[1:] and (failure := report.sides[1].snapshot.failure):
                raise PartdiffError(
                    f"{report.sides[1].label}: {failure.stage} failed: "
                    f"{failure.cause.rstrip('.')}. Leave out --reference."
                )
            drafts = Drafts(runnable, report.sides[0].snapshot, config, Path(folder))
            return repair(report, drafts, output, script), drafts

    with tempfile.TemporaryDirectory() as folder:
        with sparing_inputs([output, script, data], inputs):
            result, drafts = _slimmed_if_need_be(run, replace(config, fixes=True))
        drafts.write_accepted()
    return result


def _slimmed_if_need_be(
    run: Callable[[Config], tuple[Repair, Drafts]], config: Config
) -> tuple[Repair, Drafts]:
    try:
        return run(config)
    except _NotImportedError as refusal:
        if refusal.is_onnx and SLIM not in config.on_side("left").before:
            with contextlib.suppress(_NotImportedError):
                result, drafts = run(replace(config, before=[f"left:{SLIM}", *config.before]))
                note = f"TVM imports this model only after {SLIM}, so all figures are after that."
                return replace(result, notes=[note, *result.notes]), drafts
        raise PartdiffError(str(refusal)) from None


class _NotImportedError(Exception):
    is_onnx = False


def _require_writable_model(model: OpenedModel, output: Path | None) -> Runnable:
    if not isinstance(model.content, Runnable) or not model.path:
        raise PartdiffError(
            f"{model.path or 'the model'}: is not a model's file, so there is nothing to repair. "
            "Give `fix` the file that was exported."
        )
    if output and model.content.session.model.format != "onnx":
        raise PartdiffError(f"{model.path}: -o repairs only ONNX files. Use --script OUT.py.")
    return model.content


def _require_import(model: OpenedModel) -> None:
    try:
        snapshot = model.snapshot()
    except PartdiffError as error:
        problem = str(error)
    else:
        if snapshot.stand_ins:
            raise PartdiffError(
                f"{model.path}: TVM cannot compile a model that has stand-ins, so no fix can be "
                "written. Cut the graph with --output-node or --shape."
            )
        if not snapshot.failure or snapshot.failure.stage != "import":
            return
        cause = snapshot.failure.cause.rstrip(".")
        problem = f"{model.path}: import failed: {cause}. `partdiff show` says more."
    refusal = _NotImportedError(problem)
    refusal.is_onnx = (
        isinstance(model.content, Runnable) and model.content.session.model.format == "onnx"
    )
    raise refusal
