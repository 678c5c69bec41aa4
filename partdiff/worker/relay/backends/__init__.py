"""Relay's pipelines."""

from __future__ import annotations

from typing import Any

from partdiff import catalog
from partdiff.worker import pipeline_run
from partdiff.worker.relay.backends import dnnl, stock, tensorrt, vitis_ai
from partdiff.worker.relay.backends.rules.pipeline import partition_by_rules

_SPECIAL = {"vitis_ai": vitis_ai.partition, "tensorrt": tensorrt.partition, "dnnl": dnnl.partition}


def partition(run: pipeline_run.Run) -> Any:
    if catalog.is_rules(run.backend):
        return partition_by_rules(run.backend, run)
    if catalog.is_unlisted("relay", run.backend):
        return stock.partition_unlisted(run)
    return pipeline_run.partition(run, _SPECIAL, stock.partition)
