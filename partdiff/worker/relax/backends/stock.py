"""The `partition_for_*` pipelines, which all run as TVM ships them."""

from __future__ import annotations

import importlib
from typing import Any

from partdiff.catalog.backend import Backend, Option, Run

MODULES = {
    "tensorrt": "tvm.relax.backend.contrib.tensorrt",
    "coreml": "tvm.relax.backend.metal.coreml",
    "nnapi": "tvm.relax.backend.contrib.nnapi",
    "cudnn": "tvm.relax.backend.cuda.cudnn",
    "cublas": "tvm.relax.backend.cuda.cublas",
    "cutlass": "tvm.relax.backend.cuda.cutlass",
    "hipblas": "tvm.relax.backend.rocm.hipblas",
    "openclml": "tvm.relax.backend.adreno.clml",
    "example_npu": "tvm.relax.backend.contrib.example_npu",
}
"""The module that registers the patterns of each prefix when it is imported."""


def _stock(name: str, summary: str, *options: Option) -> Backend:
    def partition(run: Run) -> Any:
        pipeline = getattr(importlib.import_module(MODULES[name]), f"partition_for_{name}")
        keywords = {o.name: run.options[o.name] for o in options}
        changed = {o.name: keywords[o.name] for o in options if keywords[o.name] != o.default}
        return pipeline(run.module, **changed)

    return Backend(name, summary, partition, options, f"partition_for_{name}(mod)")


BACKENDS = (
    _stock("tensorrt", "NVIDIA TensorRT"),
    _stock("coreml", "Apple Core ML"),
    _stock("nnapi", "Android NNAPI", Option("feature_level", 0, "the device's level; 0 for any")),
    _stock("cudnn", "NVIDIA cuDNN"),
    _stock(
        "cublas",
        "NVIDIA cuBLAS",
        Option("bind_constants", False, "keep constants inside the regions"),
    ),
    _stock(
        "cutlass",
        "NVIDIA CUTLASS",
        Option("use_flash_mqa", True, "recognise multi-query attention"),
    ),
    _stock("hipblas", "AMD hipBLAS"),
)
