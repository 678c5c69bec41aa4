"""Has an ONNX file written that holds a fix, and holds the file to what the fix promised.

Two workers share the job. The one with TVM traces what the fix's steps do. The ONNX writer, which
runs in partdiff's own Python, edits the file and checks it in onnxruntime.
"""

from __future__ import annotations

import contextlib
import functools
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from partdiff import catalog
from partdiff.analysis.compare import Comparison
from partdiff.analysis.compare.differences import differences
from partdiff.analysis.compare.judge import does_harm, judge
from partdiff.analysis.figures import Figures, totals
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.wording.english import listing
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments.models import OpenedModel, Runnable, open_models
from partdiff.experiments.numerics import check_steps, check_written_file
from partdiff.files import is_stream
from partdiff.protocol.requests import ModelRequest, Task
from partdiff.protocol.writing import (
    FOLD_CONSTANT,
    FOLD_SHAPES,
    ONNX_WRITER,
    SLIM,
    PinnedAxis,
    PrepareOnnx,
    TraceSteps,
    WriteOnnx,
    WrittenOnnx,
)
from partdiff.runner.interpreter import Interpreter
from partdiff.runner.model_worker import Listener
from partdiff.runner.session import Session
from partdiff.snapshot import Failure, Numerics, Settings, Snapshot

R = TypeVar("R")


@dataclass
class RepairedFile:
    """An ONNX file that has passed every check, and still lies in a temporary folder."""

    path: Path
    settings: Settings
    """With the steps that the file does not hold."""
    figures: Figures
    numerics: Numerics | None
    pinned: list[PinnedAxis]
    steps_need_pins: bool
    """Whether the steps pin more axes than the workarounds do."""
    notes: list[str]


class NoFileError(Exception):
    """Its text is a clause that says why no file holds these steps."""


class OnnxRepair:
    """Tries to write one model with various steps. `close` ends the worker that writes."""

    def __init__(
        self, opened: OpenedModel, before: Snapshot, config: Config, folder: Path, output: Path
    ) -> None:
        """`before` is the model as partitioned without a fix. Files are written under `folder`."""
        assert isinstance(opened.content, Runnable)
        self._path, self._model, self._before = opened.path, opened.content, before
        self._folder, self._output = folder, output
        settings = before.settings
        # A written file may have pinned the axes that --dim names, so it gets their shapes.
        shapes = self._model.session.as_second().request.shapes
        self._config = replace(
            config.on_side("left"), engine=settings.engine, cache=False, dims={}, shapes=shapes
        )
        self._starting_files: dict[tuple[tuple[str, ...], bool, bool, tuple[str, ...]], str] = {}
        self._open_files: dict[str, Runnable] = {}
        self._workers = contextlib.ExitStack()
        self._writer = Session(
            self._model.session.model,
            ModelRequest(self._path, "onnx", shapes=dict(self._config.shapes)),
            Interpreter(ONNX_WRITER, sys.executable),
            config.timeout,
            Listener(output=functools.partial(config.on_output, "left")),
        )

    def close(self) -> None:
        self._writer.close()

    def with_steps(self, promised: Snapshot) -> tuple[RepairedFile | None, list[str]]:
        """A file with as many of a fix's steps as it can hold, and why it cannot hold the rest.

        `promised` is the model as partitioned with the fix.
        """
        steps = promised.settings.before
        if not steps:
            return None, []
        whole = self._file_with(steps, promised)
        if isinstance(whole, RepairedFile) and (
            not whole.steps_need_pins or all(self._gains(step, promised) for step in steps)
        ):
            return whole, []

        best: RepairedFile | None = None
        held: list[str] = []
        reasons = []
        for step in steps:
            tried = [*held, step]
            file = whole if tried == steps else self._file_with(tried, promised)
            if isinstance(file, str):
                reasons.append(_cannot_hold(step, file))
            elif _pins_more(file, best) and not self._gains(step, promised):
                why = "it is right at one input size only, and the placement is no better for it"
                reasons.append(_cannot_hold(step, why))
            else:
                best, held = file, tried
        return best, reasons

    def with_workarounds_only(self, promised: Snapshot) -> tuple[RepairedFile | None, list[str]]:
        """A file that holds no step, and that stock TVM reads correctly. Else why there is none."""
        if not self._before.importer_faults:
            return None, []
        file = self._file_with([], promised)
        if isinstance(file, str):
            return None, [f"A file cannot hold the workarounds: {file}."]
        return file, []

    def _gains(self, step: str, promised: Snapshot) -> bool:
        """Whether the fix would offload less, or transfer more, without this step."""
        others = [each for each in promised.settings.before if each != step]
        pipeline = replace(self._model.pipeline, settings=replace(promised.settings, before=others))
        without = self._model.session.snapshot(pipeline)
        if without.status == "timeout":  # that shows no gain
            return False
        return does_harm(*(PlacedGraph("left", each).figures for each in (without, promised)))

    def _file_with(self, held: list[str], promised: Snapshot) -> RepairedFile | str:
        """The file that holds these steps, or a clause that says why none does."""
        self._config.on_progress("left", "writing the model, and running it against the original")
        path = self._new_path()
        try:
            task = self._traced(held, promised, path)
            written = self._written(task)
            try:
                return self._placed(path, written, held, promised)
            except NoFileError:
                if not written.follows_sizes:
                    raise
            # TVM or the backend may fail on sizes that are worked out, and take plain numbers.
            written = self._written(replace(task, follow_sizes=False))
            return self._placed(path, written, held, promised)
        except NoFileError as why:
            shutil.rmtree(path.parent)  # it may hold gigabytes
            return str(why)

    def _traced(self, held: list[str], promised: Snapshot, path: Path) -> WriteOnnx:
        """Has TVM run the steps on the starting file. Returns the task that writes them into it."""
        trace = ""
        try:
            edits = [step for step in held if catalog.edits_file(self._model.engine.name, step)]
            start = self._starting_file(tuple(edits), promised)
            if steps := [step for step in held if step not in edits]:
                trace = f"{path.parent}.json"
                if problem := _ask(self._opened(start).session, TraceSteps(trace, steps)):
                    raise NoFileError(problem)
        finally:
            self._close_starting_files()  # each open model holds all its weights in memory
        samples = dict(self._config.inputs)
        return WriteOnnx(str(path), start, trace, samples, not is_stream(self._output))

    def _written(self, task: WriteOnnx) -> WrittenOnnx:
        written = _ask(self._writer, task)
        if written.problem:
            raise NoFileError(written.problem)
        return written

    def _placed(
        self, path: Path, written: WrittenOnnx, held: list[str], promised: Snapshot
    ) -> RepairedFile:
        """Imports and partitions the written file, with the part of the fix that it lacks."""
        rest = [step for step in promised.settings.before if step not in held]
        settings = replace(promised.settings, before=rest)
        config = replace(
            self._config,
            backend=settings.backend,
            before=rest,
            options=settings.options,
            opt_level=settings.opt_level,
        )
        try:
            with open_models([path], config) as (opened,):
                got = PlacedGraph("right", opened.snapshot())
                self._require_placement(got, held, promised)
                basis = self._require_equal_parts(opened, held)
        except PartdiffError as error:
            cause = str(error).replace(f"{path}: ", "")
            raise NoFileError(f"the file does not import ({cause})") from None
        notes = [
            f"At {fault.operator} {listing(fault.names)}, TVM still {fault.stock}."
            for fault in got.snapshot.importer_faults
        ]
        numerics = written.numerics and replace(written.numerics, basis=basis)
        return RepairedFile(
            path, settings, got.figures, numerics, written.pinned, written.steps_need_pins, notes
        )

    def _require_equal_parts(self, written: OpenedModel, held: list[str]) -> str:
        """Returns what that rests on."""
        assert isinstance(written.content, Runnable)
        if self._model.engine.imports_models:
            numerics = check_written_file(self._model, written.content)
        else:  # the steps' own edits are what was written
            numerics = check_steps(self._model, [], held)
        if numerics.status == "different":
            raise NoFileError(f"the file then computes something else: {numerics.reason}")
        if numerics.status != "equal":
            raise NoFileError(f"it cannot be shown to compute the same: {numerics.reason}")
        return numerics.basis

    def _require_placement(self, got: PlacedGraph, held: list[str], promised: Snapshot) -> None:
        if failure := got.snapshot.failure:
            raise NoFileError(
                f"{self._model.engine.installation.compiler} then fails ({failure.cause})"
            )
        if self._falls_short(got, PlacedGraph("left", promised)):
            if not self._model.engine.imports_models:
                raise NoFileError(f"it is then placed worse than the fix ({totals(got.figures)})")
            raise NoFileError(f"TVM's importer does not keep that spelling ({totals(got.figures)})")
        if not held and _faulty_nodes(got.snapshot) >= _faulty_nodes(self._before):
            raise NoFileError("ONNX has no other way to say it")

    def _falls_short(self, got: PlacedGraph, wanted: PlacedGraph) -> bool:
        before = PlacedGraph("left", self._before).figures
        if judge(wanted.figures, before) > 0 >= judge(got.figures, before):
            return True
        if does_harm(got.figures, wanted.figures):
            return True
        return bool(differences(Comparison(wanted, got)).losses)

    def _starting_file(self, edits: tuple[str, ...], promised: Snapshot) -> str:
        """The original, with workarounds and with the steps that edit a file. Others go into it."""
        faults = [*self._before.importer_faults, *promised.importer_faults]
        folds = any(fault.workaround == FOLD_SHAPES for fault in faults)
        nodes = [name for f in faults if f.workaround == FOLD_CONSTANT for name in f.names]
        key = (edits, bool(faults), folds, tuple(nodes))
        if key not in self._starting_files:
            self._starting_files[key] = self._prepared(*key)
        return self._starting_files[key]

    def _prepared(
        self,
        edits: tuple[str, ...],
        work_around: bool,
        fold_shapes: bool,
        fold_nodes: tuple[str, ...],
    ) -> str:
        """An axis is pinned only if stock TVM would otherwise refuse the file."""
        if not (edits or work_around):
            return self._path
        engine = self._before.settings.engine
        task = PrepareOnnx(
            str(self._new_path()), engine, list(edits), work_around, fold_shapes, list(fold_nodes)
        )
        prepared = _ask(self._writer, task)
        start = task.path if prepared.is_changed else self._path
        if not (prepared.has_open_axes and work_around):
            return start
        if refused := _refused_nodes(self._opened(start)):
            pinned = replace(task, path=str(self._new_path()), may_pin=True)
            is_changed = _ask(self._writer, pinned).is_changed
            if is_changed and _refused_nodes(self._opened(pinned.path)) < refused:
                return pinned.path
        return start

    def _opened(self, path: str) -> Runnable:
        """A starting file in a worker with TVM."""
        if path == self._path and SLIM not in self._before.settings.before:
            return self._model
        if path not in self._open_files:
            config = replace(self._config, backend=None, before=[], options={})
            opening = open_models([path], config, needs_backend=False)
            (opened,) = self._workers.enter_context(opening)
            assert isinstance(opened.content, Runnable)
            self._open_files[path] = opened.content
        return self._open_files[path]

    def _close_starting_files(self) -> None:
        self._workers.close()
        self._open_files.clear()

    def _new_path(self) -> Path:
        """In a folder of its own, since the name of the external data follows the file's."""
        return Path(tempfile.mkdtemp(dir=self._folder)) / self._output.name


def _ask(session: Session, task: Task[R]) -> R:
    answer = session.ask(task)
    if isinstance(answer, Failure):
        raise NoFileError(f"writing or checking it failed ({answer.cause})")
    return answer


def _pins_more(file: RepairedFile, earlier: RepairedFile | None) -> bool:
    return file.steps_need_pins and (earlier is None or file.pinned != earlier.pinned)


def _cannot_hold(step: str, why: str) -> str:
    return f"A file cannot hold the step {catalog.split_step(step)[0]}: {why}."


def _faulty_nodes(snapshot: Snapshot) -> int:
    return sum(len(fault.names) for fault in snapshot.importer_faults)


def _refused_nodes(model: Runnable) -> int:
    """How many nodes stock TVM refuses, although partdiff can work around them."""
    snapshot = model.snapshot(model.pipeline)
    return sum(len(fault.names) for fault in snapshot.importer_faults if fault.effect == "refuses")
