"""A backend that a rules file describes. It runs on TVM's own partitioning passes."""

from __future__ import annotations

from typing import Any

from partdiff.catalog.backend import Backend, Run


def backend(path: str) -> Backend:
    def partition(run: Run) -> Any:
        from partdiff.worker.relay.backends.rules.pipeline import partition_by_rules

        return partition_by_rules(path, run)

    return Backend(path, "", partition)
