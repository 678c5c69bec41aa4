"""Writes a build script that holds a fix, and runs it where partdiff cannot be imported."""

from __future__ import annotations

import ast
import hashlib
import importlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import List, Tuple

import tvm

from partdiff import catalog
from partdiff.catalog.pipeline_code import LOAD_FILE, Code, partition_source, pipeline
from partdiff.catalog.requests import ModelRequest
from partdiff.catalog.script_parts import graph_edits, regions
from partdiff.catalog.writing import SLIM, Draft, WriteScript
from partdiff.snapshot import Graph, Settings
from partdiff.snapshot.codec import decode
from partdiff.worker.prepare import prepare_source
from partdiff.worker.printing import assemble
from partdiff.worker.writing import Import, UnwritableError, Writer
from partdiff.worker.writing.literals import Needs, comment
from partdiff.worker.writing.values import keys_of


def write(task: WriteScript, writer: Writer) -> Draft:
    slims = writer.request.slim or SLIM in task.pipeline.settings.before
    writer = replace(writer, request=replace(writer.request, slim=slims))
    if writer.request.format == "onnx":
        imported = writer.import_onnx()
    else:
        imported = Import(writer.module, writer.params, task.faults, writer.handover())
    needs = Needs([f"from tvm import {writer.engine}"])
    settings = _anchored(task.pipeline.settings)
    code, stand_ins = _pipeline(task, settings, imported, needs)
    if catalog.is_rules(settings.backend):
        steps = [step["step"] for step in task.pipeline.rules["steps"]]
        settings.before = [*settings.before, *steps] or ["bind-params"]
    parts = [_load_source(writer, imported, needs), partition_source(settings, code)]
    parts += [prepare_source(writer.engine, settings.before)] if settings.before else []
    Path(task.path).write_text(_whole(task, writer, parts, needs), "utf-8")
    return Draft(stand_ins=stand_ins, partitioned=_checked(task, writer, imported))


def _anchored(settings: Settings) -> Settings:
    """The script may be run from any folder."""

    def absolute(name: str) -> str:
        is_file = catalog.is_function(name) and name.rpartition(":")[0].endswith(".py")
        return str(Path(name).absolute()) if is_file else name

    steps = [absolute(step) for step in settings.before if step != SLIM]
    return replace(settings, backend=absolute(settings.backend), before=steps)


def _pipeline(
    task: WriteScript, settings: Settings, imported: Import, needs: Needs
) -> Tuple[Code, List[str]]:
    """The code, and what stands in for the real thing when it runs here."""
    backend = settings.backend
    if catalog.is_rules(backend):
        from partdiff.worker.writing import recorded

        what = "the backend, as a rules file is not code: the operators that the rules chose"
        return recorded.for_rules(task, needs), [f"{what} are offloaded as recorded"]
    if backend == "vitis_ai" and not importlib.util.find_spec("pyxir"):
        from partdiff.worker.writing import recorded

        what = "PyXIR, which is not installed: TVM's pipeline was given the operators that"
        chosen = f"partdiff's model of PyXIR {settings.options['pyxir']} chose"
        return recorded.for_pyxir(task, imported, needs), [f"{what} {chosen}"]
    stand_ins = []
    if (settings.engine, backend) == (
        "relay",
        "tensorrt",
    ) and backend not in tvm.target.Target.list_kinds():
        stand_ins.append(
            "the tensorrt target, which this TVM lacks: a plain object held its options"
        )
    if (settings.engine, backend) == ("relax", "clml") and not tvm.get_global_func(
        "relax.ext.openclml", allow_missing=True
    ):
        stand_ins.append(
            "Qualcomm's SDK, which this TVM lacks: the last pass, RunCodegen, was skipped"
        )
    return pipeline(settings), stand_ins


def _load_source(writer: Writer, imported: Import, needs: Needs) -> str:
    request = writer.request
    kind = "tensorflow" if writer.engine == "relay" else "tflite"
    kind = request.format if request.format in ("onnx", "tflite") else kind
    lines = importlib.import_module(f"{__package__}.load_{kind}").body(writer, imported, needs)
    opening = []
    for plugin in request.plugins:
        if not plugin.endswith(".py"):
            needs.imports.append("import importlib")
            opening.append(f"importlib.import_module({plugin!r})")
        elif not _imports_partdiff(Path(plugin)):  # its rewrites are printed in full
            opening.append(f"load_file({str(Path(plugin).absolute())!r})")
    model = _model_path(request)
    for file in _model_files(request) if needs.is_bound else ():
        where = (
            "MODEL" if file == model else f"MODEL.parent / {os.path.relpath(file, model.parent)!r}"
        )
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        opening.append(f"{needs.call(graph_edits.require_unchanged)}({where}, {digest!r})")
    for fault in imported.faults:
        where = ", ".join(map(repr, fault.names[:3])) + ", ..." * (len(fault.names) > 3)
        opening += comment(
            f"At {fault.operator} {where}, TVM {fault.stock}. So {fault.workaround}."
        )
    return "def load():\n" + textwrap.indent("\n".join([*opening, *lines]), "    ")


def _imports_partdiff(file: Path) -> bool:
    return bool(re.search(rb"^\s*(from|import)\s+partdiff\b", file.read_bytes(), re.MULTILINE))


def _model_path(request: ModelRequest) -> Path:
    path = Path(request.path).absolute()
    path = path.parent if request.format == "saved_model" and path.is_file() else path
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _model_files(request: ModelRequest) -> List[Path]:
    """A checkpoint's index holds a checksum of each variable."""
    path = _model_path(request)
    if request.format == "onnx":
        from partdiff.worker.model_files.onnx_weights import data_files

        return [path, *data_files(path)]
    found = [*path.glob("saved_model.pb*"), *path.glob("variables/*.index")]
    return sorted(found) if path.is_dir() else [path]


def _whole(task: WriteScript, writer: Writer, parts: List[str], needs: Needs) -> str:
    place = os.path.relpath(_model_path(writer.request), Path(task.destination).resolve().parent)
    if "load_file(" in parts[0] and LOAD_FILE not in parts[1]:
        parts.append(LOAD_FILE)
    imports, bodies = [*needs.imports, "from pathlib import Path"], []
    for part in parts:
        lines = part.split("\n")
        for statement in reversed(ast.parse(part).body):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                imports.append(lines.pop(statement.lineno - 1))
        bodies.append("\n".join(lines).strip())
    main = 'if __name__ == "__main__":\n    print_regions(partition(*load()))'
    printer = regions.print_regions
    rest = [f"MODEL = Path(__file__).resolve().parent / {place!r}", *bodies]
    heading, _, helpers = assemble([*needs.functions, printer], imports, "").partition("\n\n\n")
    about = ["# Written by `partdiff fix`. It needs no partdiff.", "#"]
    about += [line for sentence in task.heading for line in comment(sentence)]
    sections = ["\n".join([*about, heading]), *rest, helpers.strip(), needs.data_source(), main]
    return "\n\n\n".join(filter(None, sections)) + "\n"


def _checked(task: WriteScript, writer: Writer, imported: Import) -> Graph:
    """The script's partition. Its import must be partdiff's, to the last weight."""
    runner, destination = (
        Path(__file__).with_name("fresh_run.py"),
        Path(task.destination).absolute(),
    )
    done = subprocess.run(
        [sys.executable, "-B", str(runner), writer.engine, task.path, str(destination)],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    print(done.stderr, end="", file=sys.stderr)
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "TVM crashed"
        raise UnwritableError(f"it fails without partdiff ({said[:300]})")
    keys, graph = json.loads(Path(task.path).with_suffix(".json").read_text())
    if keys != keys_of(writer.engine, imported.module, imported.params):
        raise UnwritableError("without partdiff's changes to TVM, it imports another graph")
    return decode(Graph, graph)
