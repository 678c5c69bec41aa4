"""Relax's pipelines."""

from __future__ import annotations

import importlib
from typing import Any

from tvm.relax import transform
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

from partdiff import catalog
from partdiff.catalog.relax.backends import MODULES
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker import pipeline_run
from partdiff.worker.pipeline_run import Run


def partition(run: Run) -> Any:
    return pipeline_run.partition(run, {"clml": _clml, "patterns": _by_prefix}, _stock)


def _stock(run: Run) -> Any:
    defaults = catalog.find_backend("relax", run.backend).resolve({})
    changed = {name: value for name, value in run.options.items() if value != defaults[name]}
    source = importlib.import_module(MODULES[run.backend])
    return getattr(source, f"partition_for_{run.backend}")(run.module, **changed)


def _clml(run: Run) -> Any:
    """The timeline skips the last pass, which needs Qualcomm's SDK."""
    clml = importlib.import_module(MODULES["openclml"])
    run.journal.fill(backend_label=f"clml (SDK version {clml.clml_sdk_version()})")
    return clml.OpenCLMLOffLoad()(run.module)


def _by_prefix(run: Run) -> Any:
    """For a backend that is only patterns in TVM's registry."""
    prefix, merge = run.options["prefix"], run.options["merge"]
    family = prefix.partition(".")[0]
    if family in MODULES:
        importlib.import_module(MODULES[family])
    patterns = get_patterns_with_prefix(prefix) if prefix else []
    if not patterns:
        known = {str(each.name).partition(".")[0] for each in get_patterns_with_prefix("")}
        wrong = f"finds no pattern with the prefix '{prefix}'" if prefix else "needs a prefix"
        raise PartdiffError(
            f"backend 'patterns' {wrong}. {did_you_mean(prefix, known.union(MODULES))} "
            "Give --option prefix=NAME, and --plugin FILE.py to register patterns of your own."
        )
    run.journal.fill(backend_label=f"patterns {prefix}")
    fuse = transform.FuseOpsByPattern(patterns, run.options["bind_constants"], not merge)
    module = fuse(run.module)
    return transform.MergeCompositeFunctions()(module) if merge else module
