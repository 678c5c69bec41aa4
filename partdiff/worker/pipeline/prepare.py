"""Turns `--before` steps into the source of `prepare(mod, params)`, and runs it.

A worker executes the very source that a report prints, so a confirmed fix is the printed one.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable, Dict, List, Sequence

from partdiff import catalog
from partdiff.catalog.engine import Engine
from partdiff.codegen import layout
from partdiff.codegen.replacement import define_replacement
from partdiff.codegen.source import PythonFile
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.protocol.writing import SLIM
from partdiff.rewrites.replacement import syntax
from partdiff.rewrites.replacement.matching import dotted
from partdiff.rewrites.rewrite import Rewrite
from partdiff.rewrites.shared import BIND_PARAMS
from partdiff.rewrites.step_names import CONVERT_LAYOUT
from partdiff.snapshot import Settings
from partdiff.worker.frontends.onnx import slimming
from partdiff.worker.pipeline.census import Census, changes
from partdiff.worker.process import user_code
from partdiff.worker.process.journal import Journal


def prepare_source(engine: str, steps: Sequence[str]) -> str:
    """Python that defines `prepare`, which binds the weights and runs the steps in their order."""
    writer = _PrepareWriter(catalog.find_engine(engine))
    for step in steps:
        if step != SLIM:
            writer.add_step(step)
    return writer.text()


def prepared(engine: str, steps: Sequence[str], module: Any, params: Any) -> Any:
    """The module after the steps."""
    namespace: Dict[str, Any] = {"__name__": "prepare"}
    exec(compile(prepare_source(engine, steps), "<prepare>", "exec"), namespace)
    namespace["runpy"] = user_code  # a step's file is loaded already, and must not run twice
    return namespace["prepare"](*slimming.starting_point(steps, module, params))


def prepared_on_record(
    settings: Settings,
    module: Any,
    params: Any,
    census: Callable[[Any], Census],
    journal: Journal,
) -> Any:
    """The module after the settings' steps. The journal gets their code, and what they changed."""
    engine, steps = settings.engine, settings.before
    if not steps:
        return module
    journal.stage("before")
    journal.fill(prepare=prepare_source(engine, steps))
    before = census(module)
    module = prepared(engine, steps, module, params)
    record = changes(", ".join(steps), before, census(module))
    record.by_user = True
    journal.passed(record)
    return module


class _PrepareWriter:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._package = engine, engine.code.package
        self._rewrites = catalog.rewrites(engine.name)
        self._source = PythonFile()
        self._source.add(f"import tvm\nfrom tvm import {self._package}")
        self._calls: List[str] = []
        self._replacements = 0
        self._needs_met: List[Rewrite] = []
        """By the replacements directly before. Any other step may undo them."""

    def add_step(self, step: str) -> None:
        name, argument = catalog.split_step(step)
        rewrite = self._rewrites.get(CONVERT_LAYOUT if name == "ConvertLayout" else name)
        if catalog.is_function(step):
            imports, call = user_code.as_step(step, "typed(mod)")
            self._source.add("\n".join(imports))
            self._calls.append(call)
        elif rewrite is None:
            self._require_pass(step)
            self._calls.append(f"{self._package}.transform.{step}()(typed(mod))")
        elif rewrite is not BIND_PARAMS:
            needs = [each for each in rewrite.needs(argument) if each not in self._needs_met]
            self._needs_met += needs
            for part in (*needs, *rewrite.before, rewrite, *rewrite.after):
                self._add_rewrite(part, argument if part is rewrite else "")
        if rewrite is None or rewrite.replacement is None:
            self._needs_met = []

    def text(self) -> str:
        body = list(self._engine.code.prepare_opening)
        if self._calls:
            body.append("with tvm.transform.PassContext(opt_level=3):")
            body += layout.indented(f"mod = {call}" for call in self._calls)
        self._source.add(layout.function("prepare(mod, params)", [*body, "return typed(mod)"]))
        return self._source.text()

    def _add_rewrite(self, rewrite: Rewrite, argument: str) -> None:
        rewrite.step(argument)  # it refuses a wrong argument
        if rewrite.function:
            values = [repr(value) for value in argument.split(",") if value]
            function = self._source.define(rewrite.function)
            self._calls.append(layout.call(function, "typed(mod)", *values))
            return
        assert rewrite.replacement is not None
        line = rewrite.replacement(argument)
        self._require_operators(line)
        self._replacements += 1
        function = f"replace_{self._replacements}"
        summary = rewrite.describe(argument) or rewrite.summary
        path = self._engine.code.patterns.constructors.split(".")
        package = importlib.import_module(f"tvm.{path[0]}")
        constructors = functools.reduce(getattr, path[1:], package)
        define_replacement(self._source, function, summary, line, self._engine, constructors)
        self._calls.append(f"{function}(typed(mod))")

    def _require_operators(self, line: syntax.Replacement) -> None:
        prefix = self._engine.operators.prefix
        registry = importlib.import_module("tvm").ir.Op
        for call in [*syntax.calls(line.old), *syntax.calls(line.new)]:
            name = dotted(call.func)
            try:
                registry.get(prefix + name)
            except Exception:  # each TVM has its own kind
                listed = map(str, registry.list_op_names())
                known = [each[len(prefix) :] for each in listed if each.startswith(prefix)]
                raise PartdiffError(
                    f"step 'replace': {self._engine.name} has no operator '{name}'. "
                    f"{did_you_mean(name, known)}"
                ) from None

    def _require_pass(self, name: str) -> None:
        transform = importlib.import_module(f"tvm.{self._package}.transform")
        passes = [key for key in dir(transform) if key[0].isupper()]
        if name not in passes:
            raise PartdiffError(
                f"unknown step '{name}'. {did_you_mean(name, [*self._rewrites, *passes])} "
                "A step is a rewrite from `partdiff backends`, a pass of "
                f"{self._package}.transform, or FILE.py:function."
            )
        try:
            getattr(transform, name)().info  # noqa: B018
        except (TypeError, AttributeError):
            raise PartdiffError(
                f"step '{name}' is not a pass that runs without arguments. "
                "Call it in a function of your own, and give the step as FILE.py:function."
            ) from None
