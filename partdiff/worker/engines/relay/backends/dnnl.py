"""Observes the pruning of oneDNN's regions."""

from __future__ import annotations

from tvm.relay.op.contrib import dnnl

from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process.patches import Patch

_PRUNING = Patch(f"{dnnl.__name__}:is_valid_subgraph", "see why a region is pruned")


def set_up(run: Run) -> None:
    _PRUNING.apply(run.observer.watch_pruning(_PRUNING.current()))
