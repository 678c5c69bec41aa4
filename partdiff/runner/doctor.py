"""Examines the installation and says how to fix it. It installs and changes nothing."""

from __future__ import annotations

import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from partdiff import catalog
from partdiff.catalog.engine import Engine, OptionalPackage
from partdiff.runner import cache
from partdiff.runner.environment import environment_of
from partdiff.runner.interpreter import Interpreter, find_interpreter
from partdiff.runner.probe import InterpreterFacts, probe, probe_providers

_FORMATS = {"onnx": "ONNX models", "tflite": "TFLite models", "tensorflow": "frozen graphs"}
_REINSTALL = "Reinstall partdiff in a new virtual environment."


@dataclass(frozen=True)
class Observation:
    section: str
    """An engine's name, "tools", or "python" for a `--python` that serves no engine."""
    subject: str
    status: Literal["ok", "absent", "problem"]
    """"absent" is something optional, or something that is set up on first use."""
    detail: str
    next_step: str = ""


@dataclass(frozen=True)
class Examination:
    observations: list[Observation]

    @property
    def healthy(self) -> bool:
        return all(each.status != "problem" for each in self.observations)


def examine(python: str | os.PathLike[str] | None = None, *, verbose: bool = False) -> Examination:
    """The engines, the tools and the cache. `python` stands for the engine that it can serve.

    `verbose` adds each change that partdiff makes to TVM, ONNX or TensorFlow.
    """
    interpreters = {}
    with_tvm = [engine for engine in catalog.engines() if engine.imports_models]
    for engine in with_tvm:
        own = environment_of(engine)
        if own is None or own.is_ready:
            interpreters[engine.name] = find_interpreter(engine.name, None)
    if python is not None:
        interpreters["python"] = find_interpreter(catalog.DEFAULT_ENGINE, os.fspath(python))
    with ThreadPoolExecutor() as pool:
        seen = pool.map(lambda each: probe(each, verbose), interpreters.values())
        probes = dict(zip(interpreters, seen, strict=True))
    converter = probes[catalog.DEFAULT_ENGINE].packages.get("tensorflow", "")
    if python is not None and (served := probes["python"].engine):
        interpreters[served], probes[served] = interpreters.pop("python"), probes.pop("python")
    found, users = [], None
    if (
        "python" in probes
        and not probes["python"].location
        and "onnxruntime" in probes["python"].packages
    ):
        users = interpreters["python"]
    elif "python" in probes:
        found += _interpreter(None, interpreters["python"], probes["python"], converter)
    for engine in with_tvm:
        if engine.name in probes:
            found += _interpreter(engine, interpreters[engine.name], probes[engine.name], converter)
        elif own := environment_of(engine):
            state = "half set up" if own.folder.exists() else "not set up yet"
            step = f"The first run with --engine {engine.name} installs {', '.join(own.pins[:4])}."
            found.append(Observation(engine.name, "TVM", "absent", f"{state} ({own.folder})", step))
    for engine in (each for each in catalog.engines() if each not in with_tvm):
        found += [_provider(engine, name) for name in engine.installation.backend_environments]
        found += [_users_providers(engine, users)] if users else []
    return Examination([*found, _graphviz(), _cache()])


def _provider(engine: Engine, backend: str) -> Observation:
    own = environment_of(engine, backend)
    assert own is not None
    if not own.is_ready:
        step = f"The first run with --backend {backend} installs {own.contents.main_packages}."
        detail = f"not set up yet ({own.folder})"
        return Observation(
            engine.name, backend, "absent", detail, f"{step} {own.contents.licences}"
        )
    seen = probe_providers(find_interpreter(engine.name, None, backend=backend), backend)
    if seen.error:
        step = f"Delete {own.folder}. The next run sets it up again."
        return Observation(engine.name, backend, "problem", f"does not load: {seen.error}", step)
    builds = ", ".join(pin for pin in own.pins if pin.startswith("onnxruntime"))
    return Observation(engine.name, backend, "ok", f"{builds} ({own.folder})")


def _users_providers(engine: Engine, at: Interpreter) -> Observation:
    seen = probe_providers(at)
    if seen.error:
        step = f"Run: {_pip(at)} install --upgrade onnx onnxruntime"
        return Observation(engine.name, "--python", "problem", seen.error, step)
    detail = f"{seen.packages['onnxruntime']}, with {', '.join(seen.providers)} built in"
    return Observation(engine.name, "--python", "ok", detail)


def _interpreter(
    engine: Engine | None, at: Interpreter, seen: InterpreterFacts, converter: str
) -> list[Observation]:
    """`converter` is the version of partdiff's own TensorFlow."""
    section = engine.name if engine else "python"
    if not seen.python:
        step = "Give --python the path of a Python 3.8 or newer that has TVM."
        return [Observation(section, "Python", "problem", f"{at.python}: {seen.error}", step)]
    found = [
        Observation(section, "Python", "ok", f"{seen.python} ({at.python})"),
        _tvm(engine, at, seen),
    ]
    if seen.tvm and not seen.llvm:
        step = "To have fixes checked numerically, build TVM with USE_LLVM."
        found.append(Observation(section, "LLVM", "absent", "this TVM has no LLVM backend", step))
    for package, models in _FORMATS.items():
        if package in seen.packages:
            found.append(Observation(section, package, "ok", seen.packages[package]))
        elif engine and engine.converted_formats and package == "tensorflow" and converter:
            detail = f"{converter} (partdiff's own, which converts frozen graphs to TFLite)"
            found.append(Observation(section, package, "ok", detail))
        else:
            step = f"For {models}, run: {_pip(at)} install {package}"
            found.append(Observation(section, package, "absent", "not installed", step))
    if engine:
        found += [_optional(section, each, seen) for each in engine.installation.optional_packages]
    for target, reason, exists in seen.patches:
        found.append(Observation(section, "patch", "ok" if exists else "absent", target, reason))
    return found


def _tvm(engine: Engine | None, at: Interpreter, seen: InterpreterFacts) -> Observation:
    section = engine.name if engine else "python"

    def problem(detail: str, step: str) -> Observation:
        afresh = f"Delete {Path(at.python).parent.parent}. The next run sets it up again."
        return Observation(section, "TVM", "problem", detail, afresh if at.isolated else step)

    names = " and ".join(" ".join(pair) for pair in sorted(seen.distributions.items()))
    if len(seen.distributions) > 1:
        apart = "".join(
            f" {each.title} gets an environment of its own with --engine {each.name}."
            for each in catalog.engines()
            if each.installation.own_environment
        )
        return problem(
            f"two TVMs are installed over each other in {seen.location}: {names}",
            f"Run: {_pip(at)} uninstall {' '.join(sorted(seen.distributions))}, then install one "
            f"of them again.{apart}",
        )
    if not seen.location:
        step = "Install TVM there, or put its python folder on PYTHONPATH."
        return problem("not installed", step if section == "python" else _REINSTALL)
    if not seen.tvm:
        step = f"Run {shlex.quote(at.python)} -c 'import tvm' for the whole error."
        if "apache-tvm" in seen.distributions:
            step += " apache-tvm needs the apache-tvm-ffi of its own time, not the newest."
        return problem(f"{seen.location} does not load: {seen.error}", step)
    if engine and (wrong := engine.installation.version_problem(seen.tvm)):
        return problem(*wrong)
    if seen.engine != section:
        return problem(
            f"{seen.tvm} ({seen.location}) is for the {seen.engine} engine",
            f"Take it off PYTHONPATH if it is there. Otherwise: {_REINSTALL}",
        )
    detail = f"{seen.tvm} ({names or seen.location})"
    tested = engine.installation.tested_version if engine else ""
    if tested and not seen.tvm.startswith(f"{tested}."):
        detail += f"; only {tested} is tested"
    return Observation(section, "TVM", "ok", detail)


def _optional(section: str, package: OptionalPackage, seen: InterpreterFacts) -> Observation:
    if package.module in seen.packages:
        return Observation(section, package.title, "ok", seen.packages[package.module])
    detail = f"not installed, so {package.without_it}"
    return Observation(section, package.title, "absent", detail, package.next_step)


def _graphviz() -> Observation:
    try:
        import pygraphviz

        pygraphviz.AGraph("digraph { a -> b }")
    except Exception as error:  # a broken native library fails in many ways
        step = "HTML reports need it. Run: pip install --force-reinstall 'pygraphviz>=2.0'"
        return Observation("tools", "Graphviz", "problem", f"does not work: {error}", step)
    return Observation("tools", "Graphviz", "ok", f"pygraphviz {pygraphviz.__version__}")


def _cache() -> Observation:
    folder = cache.folder()
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        step = "Point PARTDIFF_CACHE at a folder that you can write to."
        return Observation("tools", "cache", "problem", f"{folder} cannot be written", step)
    return Observation("tools", "cache", "ok", str(folder))


def _pip(at: Interpreter) -> str:
    return f"{shlex.quote(at.python)} -m pip"
