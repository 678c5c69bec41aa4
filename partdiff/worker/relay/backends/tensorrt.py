"""TVM's `partition_for_tensorrt`, which reads its options from a target."""

from __future__ import annotations

import contextlib
from typing import Any

from partdiff.catalog.backend import Backend, Option, Run
from partdiff.worker.relay.backends.stock import BIND_PARAMS, weights


def partition(run: Run) -> Any:
    from tvm.relay.op.contrib import tensorrt

    # A build without TensorRT has no such target. Answering its getters works on every build.
    version = tuple(int(part) for part in run.options["version"].split("."))
    tensorrt.is_tensorrt_compiler_enabled = lambda: True
    tensorrt.get_tensorrt_version = lambda: version
    tensorrt.get_tensorrt_use_implicit_batch_mode = lambda: run.options["implicit_batch"]
    tensorrt.get_tensorrt_remove_no_mac_subgraphs = lambda: run.options["remove_no_mac_subgraphs"]
    tensorrt.get_tensorrt_use_fp16 = lambda: run.options["fp16"]
    run.journal.applied("stand-ins for the option getters of the tensorrt target")
    tensorrt.is_valid_subgraph = run.observer.watch_pruning(tensorrt.is_valid_subgraph)
    return tensorrt.partition_for_tensorrt(run.module, weights(run), contextlib.nullcontext())


BACKEND = Backend(
    "tensorrt",
    "NVIDIA TensorRT",
    partition,
    (
        Option("version", "8.6.1", "the target's tensorrt_version", pattern=r"\d+\.\d+\.\d+"),
        Option(
            "implicit_batch",
            True,
            "the target's use_implicit_batch",
            tested_as="get_tensorrt_use_implicit_batch_mode",
        ),
        Option(
            "remove_no_mac_subgraphs",
            False,
            "the target's remove_no_mac_subgraphs",
            tested_as="compute_intensive",
        ),
        Option("fp16", False, "the target's use_fp16", tested_as="is float16"),
        BIND_PARAMS,
    ),
    "partition_for_tensorrt(mod, params)",
)
