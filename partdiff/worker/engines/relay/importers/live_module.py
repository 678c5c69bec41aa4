"""An IRModule that a caller of the Python API already holds, as the API serialised it."""

from __future__ import annotations

from pathlib import Path

import tvm

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.process.journal import Journal


def load(request: ModelRequest, journal: Journal) -> ImportedRelay:
    module, params = tvm.ir.load_json(Path(request.path).read_text("utf-8"))
    return ImportedRelay(module, {str(name): weight.data for name, weight in params.items()}, {})
