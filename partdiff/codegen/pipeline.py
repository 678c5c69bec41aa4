"""A backend's pipeline with its settings, as the Python function `partition(mod, params)`."""

from __future__ import annotations

from typing import Optional

from partdiff import catalog
from partdiff.codegen import layout
from partdiff.codegen.interface import PipelineCode
from partdiff.codegen.source import PythonFile
from partdiff.codegen.user_files import load_file, pipeline_arguments
from partdiff.snapshot import Settings


def pipeline_code(settings: Settings) -> PipelineCode:
    """The call of whichever kind of backend the settings name."""
    engine, name = catalog.find_engine(settings.engine), settings.backend
    if catalog.is_unlisted(engine.name, name):
        name = f"{engine.backends_package}.{name}:partition_for_{name}"
    if catalog.is_function(name):
        return _function_call(name, settings)
    backend = catalog.backends(engine.name).get(name)
    if backend is None:
        return PipelineCode(["return mod  # Partition it here, with your own backend's passes."])
    return engine.code.pipeline(backend, {**backend.resolve({}), **settings.options})


def define_partition(
    source: PythonFile, settings: Settings, code: Optional[PipelineCode] = None
) -> None:
    """Add `partition` to the source. It calls `prepare` if the settings have steps."""
    code = code or pipeline_code(settings)
    context = f"opt_level={settings.opt_level}"
    if code.instrument:
        context += f", instruments=[{source.define(code.instrument)}()]"
    body = ["mod = prepare(mod, params)"] if settings.before else []
    body += [f"with tvm.transform.PassContext({context}):", *layout.indented(code.lines)]
    source.add("import tvm")
    code.define_needs(source)
    source.add(layout.function("partition(mod, params)", body))


def pipeline_source(settings: Settings) -> str:
    """Defines `pipeline(mod, params)`, for a worker, which has its own steps and pass context."""
    code, source = pipeline_code(settings), PythonFile()
    source.add("import tvm")
    code.define_needs(source)
    source.add(layout.function("pipeline(mod, params)", code.lines))
    return source.text()


def _function_call(reference: str, settings: Settings) -> PipelineCode:
    file, _, name = reference.rpartition(":")
    code = PipelineCode([], functions=[pipeline_arguments])
    if file.endswith(".py"):
        code.functions.append(load_file)
        code.lines.append(f"function = load_file({file!r})[{name!r}]")
    else:
        code.needs.append("import importlib")
        code.lines.append(f"function = getattr(importlib.import_module({file!r}), {name!r})")
    code.lines += [
        f"arguments, keywords = pipeline_arguments(function, mod, params, {settings.options!r})",
        "return function(*arguments, **keywords)",
    ]
    return code
