"""Writes a build script that holds a fix, and runs it where partdiff cannot be imported."""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional

from partdiff import catalog
from partdiff.codegen.script import Script
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import SAVED_WITH_SCRIPT, SLIM, WriteScript, WrittenScript, data_name
from partdiff.snapshot import Graph, ImporterFault, Settings
from partdiff.snapshot.codec import decode
from partdiff.worker.emit import Reimport, UnwritableError
from partdiff.worker.emit.values import keys_of
from partdiff.worker.pipeline.prepare import prepare_source

if TYPE_CHECKING:
    from partdiff.worker.emit.writer import Writer

_MOST_NAMES = 3


def write(task: WriteScript, writer: Writer) -> WrittenScript:
    slims = writer.request.slim or SLIM in task.pipeline.settings.before
    writer = replace(writer, request=replace(writer.request, slim=slims))
    request = writer.request
    if request.format == "onnx":
        imported = writer.import_onnx()
    else:
        imported = Reimport(writer.module, writer.params, task.faults, writer.handover())

    engine = importlib.import_module(f"partdiff.worker.engines.{writer.engine}.script")
    settings = _script_settings(task)
    pipeline, stand_ins = engine.pipeline(task, settings, imported)
    model, copy = engine.model(request, imported, Path(task.path).with_name(task.model_stem))
    folder = Path(task.destination).resolve().parent
    script = Script(
        ["Written by `partdiff fix`. It needs no partdiff.", *task.heading],
        os.path.relpath(_model_path(request), folder),
        model,
        settings,
        prepare=prepare_source(writer.engine, settings.before) if settings.before else "",
        plugins=_plugins(request),
        remarks=list(map(_workaround, imported.faults)),
        pipeline=pipeline,
    )
    if copy:
        script.model_path = copy.name
        script.remarks = [*script.remarks, *_about_copy(request, copy)]
        script.originals = {os.path.relpath(f, folder): _sha256(f) for f in _model_files(request)}
    Path(task.path).write_text(script.text(), "utf-8")
    partitioned = _checked(task, writer, imported, copy)
    return WrittenScript("", stand_ins, partitioned, copy.name if copy else "")


def _script_settings(task: WriteScript) -> Settings:
    """With absolute paths, as a script may be run from any folder, and a rules file's steps."""

    def absolute(name: str) -> str:
        is_file = catalog.is_function(name) and name.rpartition(":")[0].endswith(".py")
        return str(Path(name).absolute()) if is_file else name

    settings = task.pipeline.settings
    steps = [absolute(step) for step in settings.before if step != SLIM]
    if catalog.is_rules(settings.backend):
        steps += [step["step"] for step in task.pipeline.rules["steps"]]
        steps = steps or ["bind-params"]
    return replace(settings, backend=absolute(settings.backend), before=steps)


def _plugins(request: ModelRequest) -> List[str]:
    """A file that imports partdiff is left out. The script holds the rewrites that it adds."""
    found = []
    for plugin in request.plugins:
        if not plugin.endswith(".py"):
            found.append(plugin)
        elif not re.search(rb"(?m)^\s*(from|import)\s+partdiff\b", Path(plugin).read_bytes()):
            found.append(str(Path(plugin).absolute()))
    return found


def _workaround(fault: ImporterFault) -> str:
    names = list(map(repr, fault.names[:_MOST_NAMES]))
    if len(fault.names) > _MOST_NAMES:
        names.append("...")
    cure = "That is NOT cured here" if fault.is_kept else f"So {fault.workaround}"
    return f"At {fault.operator} {', '.join(names)}, TVM {fault.stock}. {cure}."


def _about_copy(request: ModelRequest, copy: Path) -> List[str]:
    """The checksums let a later run tell this copy from a file of the user's."""
    files = [copy, copy.with_name(data_name(copy.name))]
    return [
        f"This is a copy of {_model_path(request).name}, made fit for TVM's importer.",
        *(f"{SAVED_WITH_SCRIPT}{_sha256(file)}" for file in files if file.exists()),
    ]


def _model_path(request: ModelRequest) -> Path:
    path = Path(request.path).absolute()
    if request.format == "saved_model" and path.is_file():
        path = path.parent
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _model_files(request: ModelRequest) -> List[Path]:
    """Those that change if the model does. A checkpoint's index has a checksum of each variable."""
    path = _model_path(request)
    if request.format == "onnx":
        from partdiff.worker.frontends.onnx.onnx_weights import data_files  # it needs onnx

        return [path, *data_files(path)]
    if path.is_dir():
        return sorted([*path.glob("saved_model.pb*"), *path.glob("variables/*.index")])
    return [path]


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 24):
            digest.update(chunk)
    return digest.hexdigest()


def _checked(task: WriteScript, writer: Writer, imported: Reimport, copy: Optional[Path]) -> Graph:
    """The script's partition. Its import must be partdiff's, to the last weight."""
    command = [sys.executable, "-B", str(Path(__file__).with_name("fresh_run.py")), writer.engine]
    command += [task.path, str(Path(task.destination).absolute())]
    if copy:
        command.append(str(copy))
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    print(done.stderr, end="", file=sys.stderr)
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "TVM crashed"
        raise UnwritableError(f"it fails without partdiff ({said[:300]})")
    keys, graph = json.loads(Path(task.path).with_suffix(".json").read_text())
    if keys != keys_of(writer.engine, imported.module, imported.params):
        raise UnwritableError("without partdiff's changes to TVM, it imports another graph")
    return decode(Graph, graph)
