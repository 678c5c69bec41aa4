"""The `partition_for_*` pipelines that run as TVM ships them."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Dict

from partdiff.catalog.backend import Backend, Option, Run

Keywords = Callable[[Dict[str, Any]], Dict[str, Any]]

BIND_PARAMS = Option("bind_params", True, "hand the weights to the pipeline, which binds them")


def weights(run: Run) -> Any:
    return run.params if run.options["bind_params"] else None


def _stock(name: str, summary: str, *options: Option, keywords: Keywords = lambda _: {}) -> Backend:
    def partition(run: Run) -> Any:
        source = importlib.import_module(f"tvm.relay.op.contrib.{name}")
        arguments = [weights(run)] if BIND_PARAMS in options else []
        pipeline = getattr(source, f"partition_for_{name}")
        return pipeline(run.module, *arguments, **keywords(run.options))

    arguments = "mod, params" if BIND_PARAMS in options else "mod"
    return Backend(name, summary, partition, options, f"partition_for_{name}({arguments})")


def _acl_keywords(options: Dict[str, Any]) -> Dict[str, Any]:
    return {"disabled_ops": [op for op in options["disabled_ops"].split(",") if op]}


def _mrvl_keywords(options: Dict[str, Any]) -> Dict[str, Any]:
    return {key: options[key] for key in ("mattr", "num_tiles") if options[key]}


BACKENDS = (
    _stock(
        "arm_compute_lib",
        "Arm Compute Library",
        Option("disabled_ops", "concatenate", "operators to leave on the host, with commas"),
        BIND_PARAMS,
        keywords=_acl_keywords,
    ),
    _stock("bnns", "Apple BNNS", BIND_PARAMS),
    _stock("clml", "Qualcomm OpenCL ML", BIND_PARAMS),
    _stock("cublas", "NVIDIA cuBLAS", BIND_PARAMS),
    _stock("cudnn", "NVIDIA cuDNN"),
    _stock("cutlass", "NVIDIA CUTLASS", BIND_PARAMS),
    _stock(
        "mrvl",
        "Marvell MLIP",
        Option("mattr", "", "options for Marvell's compiler"),
        Option("num_tiles", 0, "tiles to use; 0 leaves TVM's default"),
        BIND_PARAMS,
        keywords=_mrvl_keywords,
    ),
)
