"""The script and the text that go with a reduced model. Neither holds a path of the user's."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from partdiff import catalog
from partdiff.codegen.interface import ModelToLoad
from partdiff.codegen.script import Script
from partdiff.config import Config
from partdiff.experiments.symptoms import Outcome
from partdiff.protocol.submodels import SubmodelFile
from partdiff.runner.interpreter import find_interpreter
from partdiff.snapshot import Settings

SCRIPT, TEXT = "reproduce.py", "report.md"
MODELS = {"onnx": "model.onnx", "module": "model.json"}


def own_files(settings: Settings, config: Config) -> list[str]:
    """The user's Python files, which the script looks for in the working folder."""
    functions = filter(catalog.is_function, [settings.backend, *settings.before])
    sources = [*config.plugins, *(each.rpartition(":")[0] for each in functions)]
    return [source for source in dict.fromkeys(sources) if source.endswith(".py")]


def script(file: SubmodelFile, settings: Settings, prepare: str, config: Config) -> str:
    """`prepare` is empty if the run ended before its steps."""
    steps = settings.before if prepare else []
    source = Script(
        ["Imports the model beside this file with TVM alone, partitions it and prints it."],
        MODELS[file.format],
        ModelToLoad(file.format),
        replace(settings, before=steps),
        prepare,
        config.plugins,
        prints_module=True,
    ).text()
    for path in own_files(settings, config):
        source = source.replace(repr(path), repr(Path(path).name))
    return source


def on_stock_tvm(files: dict[str, bytes], settings: Settings, config: Config) -> str:
    """Run the script in a fresh interpreter. Empty if it succeeds, and otherwise how it ends."""
    interpreter = find_interpreter(settings.engine, config.python)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        for path in {Path(each).name: Path(each) for each in own_files(settings, config)}.values():
            if path.name not in files:
                Path(folder, path.name).symlink_to(path.resolve())
        try:
            done = interpreter.run([SCRIPT], config.timeout, folder)
        except subprocess.TimeoutExpired:
            return f"no end after {config.timeout:g} s"
    if done.returncode < 0:
        return f"signal {-done.returncode}"
    errors = re.findall(r"^[\w.]*(?:Error|Exception|NotImplemented)\b.*", done.stderr, re.MULTILINE)
    return (errors[-1][:600] if errors else f"status {done.returncode}") if done.returncode else ""


def text(file: SubmodelFile, settings: Settings, ran: Outcome, shows: str, stock: str) -> str:
    versions, faults = ({}, []) if isinstance(ran, str) else (ran.versions, ran.importer_faults)
    operators = ", ".join(f"{n} {op}" for op, n in Counter(file.operators).items())
    lines = [
        f"Model: {MODELS[file.format]} ({operators or 'no operator'}), with random weights",
        f"Backend: {settings.backend}, on {settings.engine.title()} at level {settings.opt_level}",
        *(f"Option: {name}={value}" for name, value in settings.options.items()),
        *(f"Run first: {step}" for step in settings.before),
        f"Versions: {', '.join(f'{name} {number}' for name, number in sorted(versions.items()))}",
        *(f"Worked around, but not in the script: at {f.operator}, TVM {f.stock}" for f in faults),
    ]
    sections = {
        "What happens, according to partdiff": [shows],
        f"To reproduce it, run `python {SCRIPT}`": [stock],
        "Setup": lines,
    }
    return "\n".join(
        f"## {title}\n\n"
        + "".join(f"    {without_folders(' '.join(line.split()))}\n" for line in body)
        for title, body in sections.items()
    )


def without_folders(text: str) -> str:
    return re.sub(r"(?<![\w>/])(?:~|\.{1,2})?/(?:[^\s/:'\"]+/)+", "", text)
