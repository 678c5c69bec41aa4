"""The things that can be a side: a model to run, or a result that is already there."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeGuard, TypeVar

from partdiff import catalog
from partdiff.analysis.provenance import link
from partdiff.catalog.engine import Engine
from partdiff.config import SIDES, Config
from partdiff.errors import PartdiffError
from partdiff.experiments.dims import with_dims_as_shapes
from partdiff.experiments.rerun import NotRerunError, Rerun
from partdiff.formats import detect, dumps
from partdiff.formats.digest import digest
from partdiff.protocol.numerics import RealInput, samples_in
from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.protocol.writing import SLIM
from partdiff.runner.interpreter import find_interpreter
from partdiff.runner.live import save_module
from partdiff.runner.model_worker import Listener
from partdiff.runner.overwrites import note_read
from partdiff.runner.pipeline import device_for, pipeline_for, require_source, require_timing
from partdiff.runner.session import Session
from partdiff.snapshot import Graph, ModelInfo, Snapshot, storage

T = TypeVar("T")
_LIVE = "module"

LiveModule = Any
"""A Relay IRModule, alone or as (module, params). This process does not import TVM's types."""

Source = str | os.PathLike[str] | Snapshot | LiveModule
"""A model, snapshot or dump file; a Snapshot; or a module."""


@dataclass
class Runnable:
    """A model that a worker can partition, with the pipeline that the user asked for."""

    session: Session
    pipeline: PipelineRequest
    inputs: list[RealInput] = field(default_factory=list)
    rerun: Rerun | None = None
    """Set if the model was rebuilt from a dump or a snapshot."""

    @property
    def engine(self) -> Engine:
        return catalog.find_engine(self.pipeline.settings.engine)

    def snapshot(self, pipeline: PipelineRequest) -> Snapshot:
        made = self.session.snapshot(pipeline)
        return self.rerun.marked(made) if self.rerun else made


@dataclass
class OpenedModel:
    """One side of a command. `content` is a Snapshot if it was given already partitioned."""

    side: str
    content: Runnable | Snapshot
    path: str = ""
    notes: Sequence[str] = ()

    def snapshot(self) -> Snapshot:
        made = self.content
        if isinstance(made, Runnable):
            made = made.snapshot(made.pipeline)
        return replace(made, caveats=[*made.caveats, *self.notes]) if self.notes else made


@contextlib.contextmanager
def open_models(
    sources: Sequence[Source], config: Config, *, needs_backend: bool = True
) -> Iterator[list[OpenedModel]]:
    """Every input is checked before the first worker starts, and no worker outlives the block."""
    if unused := config.unused_by(SIDES[: len(sources)]):
        raise PartdiffError(f"there is one model, so no right side for {unused}. Leave out right:.")
    with contextlib.ExitStack() as stack:
        found = [_recognise(source, stack) for source in sources]
        files = {s: e for s, e in zip(SIDES, found, strict=False) if not isinstance(e, Snapshot)}
        onnx_files = {side: path for side, (path, format) in files.items() if format == "onnx"}
        config = with_dims_as_shapes(config, onnx_files)
        stored = [each for each in found if isinstance(each, Snapshot)]
        # A model is partitioned as the snapshot beside it was. A dump knows no settings.
        inherited = next((s.settings for s in stored if s.evidence != "inferred"), None)
        opened = []
        for side, source, each in zip(SIDES, sources, found, strict=False):
            content: Runnable | Snapshot
            if isinstance(each, Snapshot):
                content = each
            else:
                path, format = each
                pipeline = pipeline_for(config, side, inherited)
                if config.measure:
                    require_timing(pipeline.settings.engine)
                if needs_backend and not pipeline.settings.backend and format != _LIVE:
                    raise PartdiffError(
                        f"{path}: a model needs a backend to partition it for. "
                        "Give --backend NAME; `partdiff backends` lists them."
                    )
                # Comparing fragments needs both models in one worker.
                shared = config.fixes and len(found) - len(stored) == 2
                session = _session(
                    path, format, side, pipeline, config.on_side(side), shared=shared
                )
                content = Runnable(session, pipeline)
                stack.callback(content.session.close)
                content.inputs = _inputs(config.on_side(side))
            opened.append(OpenedModel(side, content, os.fspath(source) if _is_path(source) else ""))
        if config.rerun:
            opened = _rebuilt(opened, config, stack)
        opened = _with_device(opened, config)
        notes = [*config.notes, *_unused_options(opened, config)]
        yield [replace(model, notes=[*model.notes, *notes]) for model in opened]


def _with_device(opened: Sequence[OpenedModel], config: Config) -> list[OpenedModel]:
    """Both sides' times are estimated with the same figures, or neither's."""
    runnable = [model.content for model in opened if isinstance(model.content, Runnable)]
    backend = runnable[0].pipeline.settings.backend if runnable else config.backend or ""
    device = device_for(config, backend)
    for each in runnable:
        each.session.device = device
    return [
        replace(model, content=replace(model.content, device=device))
        if isinstance(model.content, Snapshot)
        else model
        for model in opened
    ]


def _unused_options(opened: Sequence[OpenedModel], config: Config) -> list[str]:
    """Notes on the options that cannot apply to a side which is already partitioned."""
    notes = []
    if unused := config.unused_by([m.side for m in opened if isinstance(m.content, Runnable)]):
        notes.append(f"A snapshot or dump is already partitioned, so {unused} did not apply.")
    for snapshot in (m.content for m in opened if isinstance(m.content, Snapshot)):
        if config.backend not in (None, snapshot.settings.backend) and not config.rerun:
            name = snapshot.model.name
            notes.append(f"{name} is already partitioned, so --backend did not apply to it.")
    return notes


def at_once(
    opened: Sequence[OpenedModel], work: Callable[[OpenedModel], T], others: Sequence[Session] = ()
) -> list[T]:
    """Work on the sides in parallel. An error or Ctrl-C stops both, and the `others`."""
    with ThreadPoolExecutor(len(opened)) as threads:
        try:
            futures = [threads.submit(work, model) for model in opened]
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
            for future in (future for future in futures if future in done):
                future.result()
            return [future.result() for future in futures]
        except BaseException:
            for model in opened:
                if isinstance(model.content, Runnable):
                    model.content.session.abort()
            for session in others:
                session.abort()
            raise


def side_labels(opened: Sequence[OpenedModel]) -> tuple[str, str] | None:
    """File names where they tell the sides apart, and otherwise the paths."""
    left, right = (model.path for model in opened)
    if not left or not right or left == right:
        return None
    names = Path(left).name, Path(right).name
    return names if names[0] != names[1] and all(names) else (left, right)


def _rebuilt(
    opened: Sequence[OpenedModel], config: Config, stack: contextlib.ExitStack
) -> list[OpenedModel]:
    """Each dump or snapshot as a model to run, or else with a note on why it is not."""
    started: list[Session] = []

    def rebuild(model: OpenedModel) -> OpenedModel:
        if isinstance(model.content, Runnable):
            return model
        own = config.on_side(model.side)
        notes = ["--shape and --output-node did not apply to the rebuilt network."]
        try:
            rerun = Rerun(model.content, model.side, config)

            def start(path: Path) -> Session:
                session = _session(path, "rebuilt", model.side, rerun.pipeline, own, rerun.link)
                stack.callback(session.close)
                started.append(session)
                return session

            session = rerun.session(Path(stack.enter_context(tempfile.TemporaryDirectory())), start)
        except NotRerunError as why:
            return replace(model, notes=[str(why)])
        # Without a path, since there is no model's file that `fix` could repair.
        content = Runnable(session, rerun.pipeline, _inputs(own), rerun)
        return OpenedModel(model.side, content, notes=notes if own.shapes or own.outputs else ())

    return at_once(opened, rebuild, started)


def _inputs(config: Config) -> list[RealInput]:
    for path in map(Path, config.inputs.values()):
        note_read(samples_in(path) if path.is_dir() else [path])
    return [RealInput(name, file, digest(Path(file))) for name, file in config.inputs.items()]


def _is_path(source: Source) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, (str, os.PathLike))


def _recognise(source: Source, stack: contextlib.ExitStack) -> Snapshot | tuple[Path, str]:
    """A result that is already there, or else the file to import and its format."""
    if isinstance(source, Snapshot):
        return source
    if not _is_path(source):
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "IRModule"
        save_module(source, path)
        return path, _LIVE
    path = Path(source)
    if dump := dumps.recognise(path):
        note_read([path])
        return dumps.read_dump(path, dump)
    found = detect.detect(path)
    if found == detect.SNAPSHOT:
        return storage.loads(path.read_bytes(), str(path))
    return path, found


def _session(
    path: Path,
    format: str,
    side: str,
    pipeline: PipelineRequest,
    config: Config,
    link: Callable[[Snapshot, Graph | None], Snapshot] = link,
    shared: bool = False,
) -> Session:
    for plugin in config.plugins:
        require_source(plugin)
    for name, file in config.inputs.items():
        if Path(file).is_dir() and not samples_in(Path(file)):
            raise PartdiffError(
                f"{file}: this folder has no .npy file, for the input '{name}'. "
                "Save each sample into it with numpy.save."
            )
        if not (Path(file).is_file() or Path(file).is_dir()):
            raise PartdiffError(f"{file}: no such file, for the input '{name}'. Check the path.")
    engine = catalog.find_engine(pipeline.settings.engine)
    if format != "onnx" and not engine.imports_models:
        raise PartdiffError(
            f"{path.name if format == _LIVE else path}: the {engine.title} engine takes only ONNX "
            "files. Convert the model to ONNX, or leave out --engine."
        )
    request = ModelRequest(
        str(path),
        format,
        shapes={name: list(shape) for name, shape in config.shapes.items()},
        outputs=config.outputs,
        symbolic_batch=config.symbolic_batch,
        stand_in=config.stand_in,
        plugins=config.plugins,
        stock=config.stock,
        exact=config.exact_import,
        slim=SLIM in pipeline.settings.before,
        leaves_sizes_open=config.for_repair and not engine.imports_models,
    )
    announce = functools.partial(config.on_progress, "")
    return Session(
        ModelInfo(path.name or path.resolve().name, format, digest(path)),
        request,
        find_interpreter(engine.name, config.python, announce, pipeline.settings.backend),
        config.timeout,
        Listener(
            functools.partial(config.on_progress, side),
            functools.partial(config.on_output, side),
            announce,
        ),
        cache=config.cache and format != _LIVE,
        link=link,
        shared=shared,
    )
