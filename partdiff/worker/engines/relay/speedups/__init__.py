"""Ways to get stock TVM's result sooner. `--stock` leaves them all out."""

from __future__ import annotations

from typing import Any, Callable

import tvm

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.process.journal import Journal

TESTED_WITH = "0.19.0"

_installed = False


def install(journal: Journal) -> None:
    """Patch this process's TVM, before the model is imported and before any other hook."""
    global _installed
    if tvm.__version__ != TESTED_WITH:
        return
    _installed = True
    from partdiff.worker.engines.relay.speedups import (
        bindings,
        build_flags,
        folding,
        importer_queries,
        inference,
        light_tensorflow,
        merging,
        prelude,
        relations,
        well_formed,
    )

    light_tensorflow.install(journal)  # it names itself, if it comes to be used
    bindings.install()
    prelude.install()
    folding.install()
    build_flags.install()
    relations.install()
    well_formed.install()
    speedups = (bindings, prelude, folding, build_flags, merging, inference, relations)
    for speedup in (*speedups, well_formed, importer_queries):
        journal.applied(f"speed-up: {speedup.NAME}")


def are_installed() -> bool:
    return _installed


def merge_composite(stock: Any, partition: Any) -> Any:
    from partdiff.worker.engines.relay.speedups import merging

    return merging.with_less_inference(stock, partition) if _installed else stock


def run_importer(
    importer: Callable[[ModelRequest, Journal], ImportedRelay],
    request: ModelRequest,
    journal: Journal,
) -> ImportedRelay:
    if not _installed:
        return importer(request, journal)
    from partdiff.worker.engines.relay.speedups import importer_queries

    with importer_queries.answering():
        return importer(request, journal)
