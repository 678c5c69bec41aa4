"""Ways to get stock TVM's result sooner. `--stock` leaves them all out."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager

import tvm

from partdiff.worker.journal import Journal

TESTED_WITH = "0.19.0"

_importing: Callable[[], ContextManager[Any]] = contextlib.nullcontext


def install(journal: Journal) -> None:
    """Patch this process's TVM, before the model is imported and before any other hook."""
    global _importing
    if tvm.__version__ != TESTED_WITH:
        return
    from partdiff.worker.relay.speedups import (
        folding,
        importer_queries,
        light_tensorflow,
        merging,
        prelude,
    )

    light_tensorflow.install(journal)  # it names itself, if it comes to be used
    for speedup in (prelude, folding, merging):
        speedup.install()
        journal.applied(f"speed-up: {speedup.NAME}")
    _importing = importer_queries.answering
    journal.applied(f"speed-up: {importer_queries.NAME}")


def importing() -> ContextManager[Any]:
    """Hold this around the import of a model."""
    return _importing()
