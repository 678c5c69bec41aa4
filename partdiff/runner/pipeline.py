"""Checks the backend and steps that were asked for, before any worker starts."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partdiff import catalog
from partdiff.config import Config
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.protocol.requests import PipelineRequest
from partdiff.runner.overwrites import note_read
from partdiff.snapshot import Settings
from partdiff.snapshot.device import Device


def pipeline_for(config: Config, side: str, inherited: Settings | None) -> PipelineRequest:
    """`inherited` is how the other side's snapshot was made; it stands in for a missing backend."""
    base = inherited if inherited and config.backend is None else Settings()
    engine = config.engine or base.engine
    backend = config.backend or base.backend
    catalog.backends(engine)
    steps = config.on_side(side).before
    for step in steps:
        _check_step(engine, step)
    options = resolve_options(engine, backend, {**base.options, **config.options})
    require = catalog.find_engine(engine).require_unlisted
    if require and catalog.is_unlisted(engine, backend) and not (config.python or config.plugins):
        require(backend)  # a typo need not wait for a worker
    level = base.opt_level if config.opt_level is None else config.opt_level
    rules = {}
    if catalog.is_rules(backend):
        from partdiff.formats.rules import load_rules

        rules = load_rules(Path(backend))
    return PipelineRequest(Settings(backend, options, level, steps, engine), rules)


def device_for(config: Config, backend: str) -> Device | None:
    """The figures from --device, or else those in the rules file, if the backend is one."""
    if not (config.device or catalog.is_rules(backend)):
        return None
    from partdiff.formats.device import device_in_rules, load_device  # pydantic is slow to load

    note_read([config.device or backend])
    return load_device(Path(config.device)) if config.device else device_in_rules(Path(backend))


def resolve_options(engine: str, backend: str, given: Mapping[str, Any]) -> dict[str, Any]:
    if backend.endswith(".py"):
        raise PartdiffError(f"{backend}: name the function too, as in {backend}:partition.")
    if catalog.is_function(backend):
        require_import(engine, backend)
    if catalog.is_function(backend) or catalog.is_unlisted(engine, backend):
        require_source(backend.rpartition(":")[0])
        return {name: _literal(value) for name, value in given.items()}
    if catalog.is_rules(backend) and not catalog.find_engine(engine).runs_rules_files:
        able = " or ".join(each.title for each in catalog.engines() if each.runs_rules_files)
        raise PartdiffError(f"{backend}: rules files need the {able} engine. Leave out --engine.")
    if backend and not catalog.is_rules(backend):
        return catalog.find_backend(engine, backend).resolve(given)
    if given:
        raise PartdiffError(f"{backend or 'a module'} takes no options. Leave out --option.")
    return {}


def require_source(source: str) -> None:
    if source.endswith(".py") and not Path(source).is_file():
        raise PartdiffError(f"{source}: no such file. Check the path.")


def require_import(engine_name: str, what: str) -> None:
    """`what` names something that works on an imported module."""
    engine = catalog.find_engine(engine_name)
    if not engine.imports_models:
        raise PartdiffError(
            f"{what} needs TVM's import of the model, which the {engine.title} engine does not "
            "make. Leave out --engine."
        )


def require_timing(engine: str) -> None:
    if not catalog.find_engine(engine).measures_time:
        able = " or ".join(each.name for each in catalog.engines() if each.measures_time)
        raise PartdiffError(f"--measure needs --engine {able}. For an estimate, use --device.")


def _check_step(engine: str, step: str) -> None:
    name, argument = catalog.split_step(step)
    if catalog.is_function(step):
        require_import(engine, step)
        require_source(step.rpartition(":")[0])
    elif name in catalog.rewrites(engine):
        catalog.rewrites(engine)[name].step(argument)
    elif not catalog.find_engine(engine).imports_models:  # so it names no pass either
        raise PartdiffError(
            f"unknown step '{name}'. {did_you_mean(name, catalog.rewrites(engine))}"
        )


def _literal(value: Any) -> Any:
    """A user's function declares no types, so `3` is a number and `true` is a flag."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            flag = value.lower() in ("true", "false")
            return json.loads(value.lower() if flag else value, parse_constant=str)
    return value
