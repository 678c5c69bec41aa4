"""Has a worker draft an ONNX file or a script, and holds the draft to what the fix promised."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from partdiff import catalog
from partdiff.analysis.compare import Comparison
from partdiff.analysis.differences import differences
from partdiff.analysis.english import listing
from partdiff.analysis.figures import Figures, totals
from partdiff.analysis.judge import does_harm, judge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Fix
from partdiff.catalog.writing import Draft, WriteOnnx, WriteScript, data_name
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.models import Runnable, open_models
from partdiff.files import write_atomically
from partdiff.snapshot import Failure, Numerics, Settings, Snapshot


@dataclass
class ModelDraft:
    path: Path
    settings: Settings
    """With the steps that the file does not hold."""
    figures: Figures
    numerics: Numerics | None
    notes: list[str]


class Drafts:
    def __init__(self, model: Runnable, before: Snapshot, config: Config, folder: Path) -> None:
        self.base = before.settings
        self.original, self._before, self._config = model, before, config.on_side("left")
        self._accepted: dict[Path, Path] = {}
        self._folders = (folder / str(number) for number in itertools.count())

    def accept(self, draft: Path, destination: Path) -> None:
        if (data := draft.with_name(data_name(draft.name))).exists():
            self._accepted[destination.with_name(data.name)] = data
        self._accepted[destination] = draft

    def write_accepted(self) -> None:
        for destination, draft in self._accepted.items():
            write_atomically(destination, draft.read_bytes())

    def model(
        self, fix: Fix | None, name: str, hollow: bool
    ) -> tuple[ModelDraft | None, list[str]]:
        """A file with all the steps that it can hold, and why it cannot hold each of the rest.

        A hollow one has no step, only the workarounds for TVM's importer.
        """
        promised = self._promised(fix)
        steps = promised.settings.before
        if hollow and not self._before.importer_faults:
            return None, []
        if hollow:
            draft = self._model_with([], promised, name)
            return (
                (None, [f"A file cannot hold the workarounds: {draft}."])
                if isinstance(draft, str)
                else (draft, [])
            )
        whole = self._model_with(steps, promised, name) if steps else ""
        if not isinstance(whole, str):
            return whole, []
        best, reasons = None, []
        held: list[str] = []
        for step in steps:
            draft = (
                whole if [*held, step] == steps else self._model_with([*held, step], promised, name)
            )
            if isinstance(draft, str):
                reasons.append(
                    f"A file cannot hold the step {catalog.split_step(step)[0]}: {draft}."
                )
            else:
                best, held = draft, [*held, step]
        return best, reasons

    def script(self, fix: Fix | None, destination: Path) -> list[str]:
        """Accepts it, and returns what was stood in for in its check."""
        promised = PlacedGraph("left", self._promised(fix))
        heading = [
            f"Model: {self._before.model.name}. Backend: {Path(self.base.backend).name}.",
            f"Fix: {fix.summary if fix else 'work around the faults of the importer'}.",
            f"Result: {totals(promised.figures)}.",
        ]
        path = self._path("script.py")
        pipeline = replace(self.original.pipeline, settings=promised.snapshot.settings)
        faults = promised.snapshot.importer_faults
        task = WriteScript(str(path), str(destination), pipeline, promised.graph, heading, faults)
        draft = self._ask(task, "writing the script, and running it without partdiff")
        if not draft.problem:
            got = PlacedGraph("left", replace(promised.snapshot, partitioned=draft.partitioned))
            if _operators(got.figures) == _operators(promised.figures):
                self.accept(path, destination)
                return draft.stand_ins
            draft.problem = f"it gives another placement ({totals(got.figures)})"
        advice = f"The fix's flags are {' '.join(fix.flags)}." if fix else ""
        raise PartdiffError(
            f"{destination}: the script failed its check, so nothing was written: {draft.problem}. "
            f"Run with --verbose to see more. {advice}".strip()
        )

    def _promised(self, fix: Fix | None) -> Snapshot:
        if fix is None:
            return self._before
        settings = replace(
            self.base, options=fix.options, opt_level=fix.opt_level, before=fix.steps
        )
        return self.original.session.snapshot(replace(self.original.pipeline, settings=settings))

    def _model_with(self, held: list[str], promised: Snapshot, name: str) -> ModelDraft | str:
        """The draft, or why it will not do."""
        path = self._path(name)
        task = WriteOnnx(str(path), held, self._config.inputs)
        draft = self._ask(task, "writing the model, and running it against the original")
        if draft.problem:
            return draft.problem
        rest = [step for step in promised.settings.before if step not in held]
        settings = replace(promised.settings, before=rest)
        config = replace(
            self._config,
            before=rest,
            options=settings.options,
            opt_level=settings.opt_level,
            cache=False,
        )
        try:
            with open_models([path], config) as (opened,):
                got = PlacedGraph("right", opened.snapshot())
        except PartdiffError as error:
            return f"the file does not import ({str(error).replace(f'{path}: ', '')})"
        wanted = PlacedGraph("left", promised)
        if not got.ok:
            return f"TVM then fails ({got.snapshot.failure and got.snapshot.failure.cause})"
        before = PlacedGraph("left", self._before).figures
        lost_gain = judge(wanted.figures, before) > 0 >= judge(got.figures, before)
        if (
            lost_gain
            or does_harm(got.figures, wanted.figures)
            or differences(Comparison(wanted, got)).losses
        ):
            return f"TVM's importer does not keep that spelling ({totals(got.figures)})"
        faults = got.snapshot.importer_faults
        if not held and len(faults) >= len(self._before.importer_faults):
            return "ONNX has no other way to say it"
        notes = [
            f"At {fault.operator} {listing(fault.names)}, TVM still {fault.stock}."
            for fault in faults
        ]
        return ModelDraft(path, settings, got.figures, draft.numerics, [*draft.notes, *notes])

    def _ask(self, task: WriteOnnx | WriteScript, doing: str) -> Draft:
        answer = self.original.session.ask(task, doing)
        return (
            Draft(f"writing it failed ({answer.cause})") if isinstance(answer, Failure) else answer
        )

    def _path(self, name: str) -> Path:
        folder = next(self._folders)
        folder.mkdir()
        return folder / name


def _operators(figures: Figures) -> object:
    return sorted(list(region.ops.items()) for region in figures.regions), figures.host_ops
