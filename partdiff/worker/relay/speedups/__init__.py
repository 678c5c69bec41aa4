"""Ways to get stock TVM's result sooner. `--stock` leaves them all out."""

from __future__ import annotations

from typing import Callable

import tvm

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.imported import Imported

TESTED_WITH = "0.19.0"

_installed = False


def install(journal: Journal) -> None:
    """Patch this process's TVM, before the model is imported and before any other hook."""
    global _installed
    if tvm.__version__ != TESTED_WITH:
        return
    _installed = True
    from partdiff.worker.relay.speedups import (
        calls,
        folding,
        importer_queries,
        light_tensorflow,
        merging,
        prelude,
    )

    light_tensorflow.install(journal)  # it names itself, if it comes to be used
    for speedup in (prelude, folding, merging, *([calls] if calls.applies() else [])):
        speedup.install()
        journal.applied(f"speed-up: {speedup.NAME}")
    journal.applied(f"speed-up: {importer_queries.NAME}")


def run_importer(
    importer: Callable[[ModelRequest, Journal], Imported], request: ModelRequest, journal: Journal
) -> Imported:
    """The importer's result: from the file that the request offers for it, if that holds one."""
    if not _installed:
        return importer(request, journal)
    from partdiff.worker.relay.speedups import importer_queries, stored_import

    imported = stored_import.load(request.stored_import, journal)
    if imported is None:
        with journal.recording() as said, importer_queries.answering():
            imported = importer(request, journal)
        stored_import.save(request.stored_import, imported, said)
    return imported
