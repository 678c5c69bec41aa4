"""Relax's pipelines, and what must be set up for some of them."""

from __future__ import annotations

import importlib
from typing import Any

from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

from partdiff.engines.relax.backends import MODULES
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker.pipeline import pipeline_run
from partdiff.worker.pipeline.pipeline_run import Run


def partition(run: Run) -> Any:
    return pipeline_run.partition(run, {"clml": _label_clml, "patterns": _require_patterns})


def _label_clml(run: Run) -> None:
    clml = importlib.import_module(MODULES["openclml"])
    run.journal.fill(backend_label=f"clml (SDK version {clml.clml_sdk_version()})")


def _require_patterns(run: Run) -> None:
    """For a backend that is only patterns in TVM's registry."""
    prefix = run.options["prefix"]
    family = prefix.partition(".")[0]
    if family in MODULES:
        importlib.import_module(MODULES[family])
    if not (prefix and get_patterns_with_prefix(prefix)):
        known = {str(each.name).partition(".")[0] for each in get_patterns_with_prefix("")}
        wrong = f"finds no pattern with the prefix '{prefix}'" if prefix else "needs a prefix"
        raise PartdiffError(
            f"backend 'patterns' {wrong}. {did_you_mean(prefix, known.union(MODULES))} "
            "Give --option prefix=NAME, and --plugin FILE.py to register patterns of your own."
        )
    run.journal.fill(backend_label=f"patterns {prefix}")
