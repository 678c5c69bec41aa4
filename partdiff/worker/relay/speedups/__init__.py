"""Ways to get stock TVM's result sooner. `--stock` leaves them all out."""

from __future__ import annotations

import tvm

from partdiff.worker.journal import Journal
from partdiff.worker.relay.speedups import light_tensorflow

TESTED_WITH = "0.19.0"


def install(journal: Journal) -> None:
    """Patch this process's TVM, before the model is imported."""
    if tvm.__version__ != TESTED_WITH:
        return
    light_tensorflow.install(journal)
