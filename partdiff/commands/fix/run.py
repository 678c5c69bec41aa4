"""`partdiff fix` from start to end: open the model, diagnose it, write the fix, and publish it."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from partdiff import catalog
from partdiff.analysis.conclude import conclude_diff, conclude_show
from partdiff.analysis.results import Report
from partdiff.analysis.review import reviewed
from partdiff.commands.fix.repair import Repair, RepairTarget, repair
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.diagnose import investigate
from partdiff.experiments.models import OpenedModel, Runnable, at_once, open_models, side_labels
from partdiff.files import is_stream, publish
from partdiff.protocol.writing import SLIM, data_name
from partdiff.runner.overwrites import named_files, sparing_inputs
from partdiff.runner.pipeline import require_import

_EXACT = (
    "TVM's own form of a quantised mean is inexact on the host. All figures are with it computed "
    "in float, so they may differ from those of `show`."
)


def fix_model(
    model: Any,
    reference: Any,
    config: Config,
    output: Path | None = None,
    script: Path | None = None,
) -> Repair:
    sources = [model] if reference is None else [model, reference]
    if script:
        require_import(config.engine or catalog.DEFAULT_ENGINE, "--script")
    inputs = [each for each in sources if isinstance(each, (str, os.PathLike))]
    outputs = [output, script]
    if output and output.name and not is_stream(output):
        outputs.append(output.with_name(data_name(output.name)))
    asked = replace(config, fixes=True, for_repair=True)

    with tempfile.TemporaryDirectory() as folder:
        target = RepairTarget(output, script, Path(folder))
        with (
            sparing_inputs(outputs, [*inputs, *named_files(config)]),
            _imported(sources, asked, output) as (opened, config),
        ):
            report = reviewed(_diagnosed(opened, config, for_a_file=bool(output)))
            result = repair(report, opened[0], config, target)
        publish(target.finished)
    if config.exact_import:
        result.notes.insert(0, _EXACT)
    elif config is not asked:
        note = f"TVM imports this model only after {SLIM}, so all figures are after that."
        result.notes.insert(0, note)
    return result


@contextlib.contextmanager
def _imported(
    sources: Sequence[Any], config: Config, output: Path | None
) -> Iterator[tuple[list[OpenedModel], Config]]:
    """The open models and their options. An ONNX file that TVM cannot import is tried slimmed."""
    with open_models(sources, config) as opened:
        model = _require_writable_model(opened[0], output)
        may_slim = model.session.model.format == "onnx" and model.engine.imports_models
        problem = _import_problem(opened[0])
        if not problem and not _misreads_on_the_host(opened[0]):
            yield opened, config
            return
    if not problem:
        exact = replace(config, exact_import=True)
        with open_models(sources, exact) as opened:
            yield opened, exact
        return
    if may_slim and SLIM not in config.on_side("left").before:
        slimming = replace(config, before=[f"left:{SLIM}", *config.before])
        with open_models(sources, slimming) as opened:
            if not _import_problem(opened[0]):
                yield opened, slimming
                return
    raise PartdiffError(problem)


def _misreads_on_the_host(model: OpenedModel) -> bool:
    """Whether TVM's own kernels would compute a node that the import keeps in its wrong form."""
    snapshot = model.snapshot()
    kept = {name for fault in snapshot.importer_faults if fault.is_kept for name in fault.names}
    nodes = snapshot.partitioned.nodes if snapshot.partitioned else []
    return any(node.region is None and kept.intersection(node.names) for node in nodes)


def _diagnosed(opened: Sequence[OpenedModel], config: Config, for_a_file: bool) -> Report:
    """As `show` or `diff` would, but with experiments on the model to be repaired only."""
    first, *other = at_once(opened, OpenedModel.snapshot)
    if not other:
        return investigate(conclude_show(first), opened, config, "left", for_a_file)
    report = conclude_diff(first, other[0], side_labels(opened))
    if failure := other[0].failure:
        raise PartdiffError(
            f"{report.sides[1].label}: {failure.stage} failed: "
            f"{failure.cause.rstrip('.')}. Leave out --reference."
        )
    return investigate(report, opened, config, "left", for_a_file)


def _require_writable_model(model: OpenedModel, output: Path | None) -> Runnable:
    if not isinstance(model.content, Runnable) or not model.path:
        raise PartdiffError(
            f"{model.path or 'the model'}: is not a model's file, so there is nothing to repair. "
            "Give `fix` the file that was exported."
        )
    if output and model.content.session.model.format != "onnx":
        raise PartdiffError(f"{model.path}: -o repairs only ONNX files. Use --script OUT.py.")
    return model.content


def _import_problem(model: OpenedModel) -> str:
    """The error to give if TVM cannot import the model. Empty if it can."""
    try:
        snapshot = model.snapshot()
    except PartdiffError as error:
        return str(error)
    if snapshot.stand_ins:
        raise PartdiffError(
            f"{model.path}: TVM cannot compile a model that has stand-ins, so no fix can be "
            "written. Cut the graph with --output-node or --shape."
        )
    if not snapshot.failure or snapshot.failure.stage != "import":
        return ""
    cause = snapshot.failure.cause.rstrip(".")
    return f"{model.path}: import failed: {cause}. `partdiff show` says more."
