"""Observes TVM's `partition_for_tensorrt`, whose checks read their options from a target."""

from __future__ import annotations

from tvm.relay.op.contrib import tensorrt

from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process.patches import Patch

_GETTERS = {
    option: Patch(f"{tensorrt.__name__}:{getter}", "answer for a target that this build may lack")
    for option, getter in {
        "enabled": "is_tensorrt_compiler_enabled",
        "version": "get_tensorrt_version",
        "implicit_batch": "get_tensorrt_use_implicit_batch_mode",
        "remove_no_mac_subgraphs": "get_tensorrt_remove_no_mac_subgraphs",
        "fp16": "get_tensorrt_use_fp16",
    }.items()
}
_PRUNING = Patch(f"{tensorrt.__name__}:is_valid_subgraph", "see why a region is pruned")


def set_up(run: Run) -> None:
    version = tuple(int(part) for part in run.options["version"].split("."))
    answers = {**run.options, "enabled": True, "version": version}
    for option, getter in _GETTERS.items():
        getter.apply(lambda answer=answers[option]: answer)
    run.journal.applied("stand-ins for the option getters of the tensorrt target")
    _PRUNING.apply(run.observer.watch_pruning(_PRUNING.current()))
