"""The public functions. The command line is a thin layer over them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TypeVar, Unpack

from partdiff import catalog
from partdiff.analysis.causes import CAUSES
from partdiff.analysis.conclude import conclude_diff, conclude_show
from partdiff.analysis.diagnosis import Cause
from partdiff.analysis.plan import with_fix_arguments
from partdiff.analysis.results import DiffReport, Report
from partdiff.analysis.review import reviewed
from partdiff.catalog.backend import Backend
from partdiff.commands.fix.repair import Repair
from partdiff.commands.fix.run import fix_model
from partdiff.commands.reduce.reduction import Reduction, reduce_model, require_room
from partdiff.commands.verify import verify_models
from partdiff.config import Config, File, Keywords
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.experiments.diagnose import investigate
from partdiff.experiments.models import (
    OpenedModel,
    Runnable,
    Source,
    at_once,
    open_models,
    side_labels,
)
from partdiff.experiments.timing import with_timings
from partdiff.files import write_atomically
from partdiff.runner.overwrites import require_unread
from partdiff.runner.pipeline import pipeline_for, require_import
from partdiff.snapshot import Graph, Snapshot, storage
from partdiff.snapshot.verification import Verification

R = TypeVar("R", bound=Report)


def diff(left: Source, right: Source, **keywords: Unpack[Keywords]) -> DiffReport:
    """Partition both sides, explain where they differ, and try fixes on a side that lags."""
    config = Config(**keywords)
    with open_models([left, right], config) as opened:
        first, second = at_once(opened, OpenedModel.snapshot)
        report = investigate(conclude_diff(first, second, side_labels(opened)), opened, config)
        return _finished(report, opened, config)


def show(model: Source, **keywords: Unpack[Keywords]) -> Report:
    """Partition one model, explain each operator on the host, and try fixes."""
    config = Config(**keywords)
    with open_models([model], config) as opened:
        report = investigate(conclude_show(opened[0].snapshot()), opened, config)
        return _finished(report, opened, config)


def _finished(report: R, opened: Sequence[OpenedModel], config: Config) -> R:
    report = with_fix_arguments(reviewed(report), {m.side: m.path for m in opened}, config)
    return with_timings(report, opened) if config.measure else report


def fix(
    model: File,
    *,
    reference: Source | None = None,
    output: File | None = None,
    script: File | None = None,
    **keywords: Unpack[Keywords],
) -> Repair:
    """Write the best confirmed fix as an ONNX file, as a script, or as both."""
    paths = [Path(each) if each else None for each in (output, script)]
    return fix_model(model, reference, Config(**keywords), *paths)


def reduce(
    model: Source,
    folder: str | os.PathLike[str],
    *,
    finding: str | None = None,
    budget: float = 300,
    **keywords: Unpack[Keywords],
) -> Reduction:
    """Write to a folder the smallest model that shows a failure, or else the finding with a code.

    It has random weights and neutral names, and comes with a script and a text for a bug report.
    """
    config = Config(**keywords)
    require_import(config.engine or catalog.DEFAULT_ENGINE, "reduce")
    if not budget > 0:
        raise PartdiffError(f"'budget' is {budget!r}. Give seconds above 0.")
    if finding is not None:
        explain(finding)
    require_room(Path(folder))
    with open_models([model], config) as opened:
        return reduce_model(opened[0], Path(folder), finding, budget, config)


def verify(
    model: Source, other: Source | None = None, **keywords: Unpack[Keywords]
) -> Verification:
    """Whether two models compute the same; of one, whether TVM's import and its runtime do."""
    config = Config(**keywords, exact_import=other is None)
    config = dataclasses.replace(config, backend=None, options={})
    require_import(config.engine or catalog.DEFAULT_ENGINE, "verify")
    with open_models(
        [model] if other is None else [model, other], config, needs_backend=False
    ) as opened:
        return verify_models(opened, side_labels(opened) if opened[1:] else None)


def compare_backends(*models: Source, **keywords: Unpack[Keywords]) -> dict[str, Report]:
    """`show` one model or `diff` two under every backend, with its defaults and without fixes."""
    config = dataclasses.replace(Config(**keywords), backend=None)
    if len(models) not in (1, 2) or config.options:
        raise PartdiffError("backend 'all' takes one or two models, and no options.")
    engine = catalog.find_engine(config.engine or catalog.DEFAULT_ENGINE)
    names = [backend.name for backend in engine.backends if not backend.needs_options]
    apart = [name for name in names if name in engine.installation.backend_environments]
    reports = {}
    for together in filter(None, [[n for n in names if n not in apart], *([n] for n in apart)]):
        reports.update(_under_backends(models, config, together))
    return reports


def _under_backends(
    models: Sequence[Source], config: Config, names: list[str]
) -> dict[str, Report]:
    """For backends that share an environment, and so an import."""

    def run_all(model: OpenedModel) -> list[Snapshot]:
        if not isinstance(model.content, Runnable):
            raise PartdiffError(
                f"{model.path}: is already partitioned. Give backend 'all' the model itself."
            )
        each = [dataclasses.replace(config, backend=name) for name in names]
        session = model.content.session
        return [session.snapshot(pipeline_for(one, model.side, None)) for one in each]

    with open_models(models, dataclasses.replace(config, backend=names[0])) as opened:
        rows = zip(*at_once(opened, run_all), strict=True)
        reports: dict[str, Report] = {}
        for name, (first, *other) in zip(names, rows, strict=True):
            if other:
                reports[name] = conclude_diff(first, other[0], side_labels(opened))
            else:
                reports[name] = conclude_show(first)
        return reports


def take_snapshot(model: Source, **keywords: Unpack[Keywords]) -> Snapshot:
    """Partition one model. A pipeline that fails gives a Snapshot too; see its `status`."""
    with open_models([model], Config(**keywords)) as opened:
        return opened[0].snapshot()


def save_snapshot(snapshot: Snapshot, path: str | os.PathLike[str]) -> None:
    require_unread(Path(path))
    write_atomically(Path(path), storage.dumps(snapshot))


def load_graph(model: Source, **keywords: Unpack[Keywords]) -> Graph:
    """A model's dataflow graph: as partitioned if a backend is given, and otherwise as it is."""
    with open_models([model], Config(**keywords), needs_backend=False) as opened:
        snapshot = opened[0].snapshot()
    if snapshot.failure is not None or snapshot.partitioned is None:
        cause = snapshot.failure.cause if snapshot.failure else "it has no graph"
        raise PartdiffError(f"{snapshot.model.name}: {cause}. `partdiff show` says more.")
    return snapshot.partitioned


def backends(engine: str = catalog.DEFAULT_ENGINE) -> list[Backend]:
    return list(catalog.backends(engine).values())


def explain(code: str) -> Cause:
    """The reference text of a finding code, as `summary` and `paragraphs`."""
    causes = {cause.code: cause for cause in CAUSES}
    if code not in causes:
        raise PartdiffError(f"unknown finding code '{code}'. {did_you_mean(code, causes)}")
    return causes[code]


def demo(**keywords: Unpack[Keywords]) -> DiffReport:
    """Diff the bundled network, which Vitis AI takes whole from one file and not from the other."""
    with resources.as_file(resources.files("partdiff") / "examples") as folder:
        keywords["backend"] = keywords.get("backend") or "vitis_ai"
        return diff(folder / "mnist_cnn.pb", folder / "mnist_cnn.onnx", **keywords)
