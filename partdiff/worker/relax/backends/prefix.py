"""A backend that is only patterns in TVM's registry, with no pipeline of its own."""

from __future__ import annotations

import importlib
from typing import Any

from partdiff.catalog.backend import Backend, Option, Run
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker.relax.backends.stock import MODULES


def partition(run: Run) -> Any:
    from tvm.relax import transform
    from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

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


BACKEND = Backend(
    "patterns",
    "the registered patterns whose names start with a prefix",
    partition,
    (
        Option("prefix", "", "such as example_npu, or one that a --plugin registers"),
        Option("merge", True, "join neighbouring matches with MergeCompositeFunctions"),
        Option("bind_constants", False, "keep constants inside the regions"),
    ),
    "MergeCompositeFunctions()(FuseOpsByPattern(patterns, bind_constants=False)(mod))",
)
