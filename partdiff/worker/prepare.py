"""Turns `--before` steps into the source of `prepare(mod, params)`, and runs it.

A worker executes the very source that a report prints, so a confirmed fix is the printed one.
"""

from __future__ import annotations

import importlib
import textwrap
from typing import Any, Callable, Dict, Iterable, List, Sequence

from partdiff import catalog
from partdiff.catalog.replacement import syntax
from partdiff.catalog.replacement.matching import dotted
from partdiff.catalog.rewrite import Rewrite
from partdiff.catalog.shared_rewrites import BIND_PARAMS
from partdiff.catalog.writing import SLIM
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot import Settings
from partdiff.worker import user_code
from partdiff.worker.census import Census, changes
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import slimming
from partdiff.worker.printing import assemble

_OPENINGS = {
    "relay": (
        "typed = relay.transform.InferType()",
        'mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)',
    ),
    "relax": (
        "typed = relax.transform.Normalize()",
        'mod = relax.transform.BindParams("main", params)(mod) if params else mod.clone()',
    ),
}


def prepare_source(engine: str, steps: Sequence[str]) -> str:
    rewrites = catalog.rewrites(engine)
    imports, functions, calls = ["import tvm", f"from tvm import {engine}"], [], []
    met: List[Rewrite] = []
    for step in (step for step in steps if step != SLIM):
        name, argument = catalog.split_step(step)
        rewrite = rewrites.get("convert-layout" if name == "ConvertLayout" else name)
        if catalog.is_function(step):
            needed, call = user_code.as_step(step, "typed(mod)")
            imports += needed
            calls.append(call)
        elif rewrite is None:
            _require_pass(engine, step, list(rewrites))
            calls.append(f"{engine}.transform.{step}()(typed(mod))")
        elif rewrite is not BIND_PARAMS:
            _require_operators(engine, rewrite.keywords(argument).values())
            needs = [each for each in rewrite.needs(argument) if each not in met]
            met += needs
            for part in (*needs, *rewrite.before, rewrite, *rewrite.after):
                functions.append(part.function)
                calls.append(_call(part, argument if part is rewrite else ""))
        met = met if rewrite and rewrite.keywords(argument) else []
    lines = [
        *_OPENINGS[engine],
        *(["with tvm.transform.PassContext(opt_level=3):"] if calls else []),
        *(f"    mod = {call}" for call in calls),
        "return typed(mod)",
    ]
    return assemble(functions, imports, "\n    ".join(["def prepare(mod, params):", *lines]))


def _call(rewrite: Rewrite, argument: str) -> str:
    name, keywords = rewrite.function.__name__, rewrite.keywords(argument)
    if not keywords:
        values = "".join(f', "{v}"' for v in rewrite.step(argument).argument.split(",") if v)
        return f"{name}(typed(mod){values})"
    lines = ["typed(mod),"]
    for keyword, text in keywords.items():
        pieces = textwrap.wrap(text, 58, drop_whitespace=False, break_on_hyphens=False)
        lines += [f"{keyword}={pieces[0]!r}", *map(repr, pieces[1:])]
        lines[-1] += ","
    return "\n            ".join([f"{name}(", *lines]) + "\n        )"


def prepared(engine: str, steps: Sequence[str], module: Any, params: Any) -> Any:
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


def _require_operators(engine: str, sides: Iterable[str]) -> None:
    prefix = "relax." * (engine == "relax")
    operators = importlib.import_module("tvm").ir.Op
    for name in (dotted(call.func) for text in sides for call in syntax.calls(text)):
        try:
            operators.get(prefix + name)
        except Exception:  # each TVM has its own kind
            listed = operators.list_op_names()
            known = [str(each)[len(prefix) :] for each in listed if str(each).startswith(prefix)]
            raise PartdiffError(
                f"step 'replace': {engine} has no operator '{name}'. {did_you_mean(name, known)}"
            ) from None


def _require_pass(engine: str, name: str, rewrites: List[str]) -> None:
    transform = importlib.import_module(f"tvm.{engine}.transform")
    passes = [key for key in dir(transform) if key[0].isupper()]
    if name not in passes:
        raise PartdiffError(
            f"unknown step '{name}'. {did_you_mean(name, rewrites + passes)} A step is a rewrite "
            f"from `partdiff backends`, a pass of {engine}.transform, or FILE.py:function."
        )
    try:
        getattr(transform, name)().info  # noqa: B018
    except (TypeError, AttributeError):
        raise PartdiffError(
            f"step '{name}' is not a pass that runs without arguments. "
            "Call it in a function of your own, and give the step as FILE.py:function."
        ) from None
