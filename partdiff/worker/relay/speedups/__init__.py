"""Ways to get stock TVM's result sooner. `--stock` leaves them all out."""

from __future__ import annotations

from partdiff.worker.journal import Journal


def install(journal: Journal) -> None:
    """Patch this process's TVM, before the model is imported."""
